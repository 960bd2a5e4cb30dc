/* The subcommands of `spanline connectors`. */
#pragma once

#include "cli/parser/command.h"

extern const sl_command sl_list_command, sl_status_command, sl_apply_command, sl_pause_command,
    sl_resume_command, sl_stop_command, sl_restart_command, sl_delete_command, sl_offsets_command,
    sl_rewind_command;
