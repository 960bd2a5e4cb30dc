sl_library(sl_spanner spanner sl_model sl_grpc sl_auth)
target_include_directories(sl_spanner PUBLIC .)
