/* Every command of the program. main.c lists them in the order that --help shows. */
#pragma once

#include "cli/parser/command.h"

/* The root, whose subcommands are the program's commands. */
extern const sl_command sl_program;

extern const sl_command sl_run_command, sl_check_command, sl_tail_command, sl_cat_command,
    sl_schema_command, sl_connectors_command, sl_top_command, sl_replay_command,
    sl_dead_letters_command, sl_state_command, sl_migrate_command, sl_plugins_command,
    sl_plugin_test_command, sl_settings_command, sl_complete_command, sl_manual_command,
    sl_verify_command;

/* The subcommands of `spanline connectors` that are in other files than its own. */
extern const sl_command sl_apply_command, sl_pause_command, sl_resume_command, sl_stop_command,
    sl_restart_command, sl_delete_command, sl_offsets_command, sl_rewind_command,
    sl_backfill_command;
