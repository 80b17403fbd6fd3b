# Each sandbox has a worker of its own, so the files that track its processes
# must not be shared. The home has the rest, with the marks of past migrations.
mkdir -p "$CLAUDE_MEM_DATA_DIR" ~/.claude-mem/{backups,corpora}
ln -sf ~/.claude-mem/{claude-mem.db,settings.json,backups,corpora,.cwd-remap-applied-v1,.cleanup-v12.4.3-applied} "$CLAUDE_MEM_DATA_DIR"

# The worker writes its notes with a second Claude Code, and takes from that one
# the variables that lead to the gateway. This gives them back.
{
	echo '#!/usr/bin/env bash'
	for name in ANTHROPIC_BASE_URL ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN; do
		[[ -z ${!name} ]] || printf 'export %s=%q\n' $name "${!name}"
	done
	echo 'unset CLAUDE_CODE_PLUGIN_DIRS CLAUDE_CONFIG_DIR'
	printf 'exec %q "$@"\n' "$(command -v claude)"
} >"$CLAUDE_MEM_DATA_DIR/claude"
chmod +x "$CLAUDE_MEM_DATA_DIR/claude"

# Left to the plugin, it starts too late to give the first session its memory.
cd ~
output=$(bun "$CLAUDE_MEM_WORKER_SCRIPT_PATH" start 2>&1) || true
if [[ $output != *'"ready"'* ]]; then # its status is 0 either way
	echo "$output"
	exit 1
fi
