#!/bin/sh
# Stands in for Claude Code, and writes down in $FOOTPRINT what orch would put in its context.
: >"$FOOTPRINT/briefing"
: >"$FOOTPRINT/control"
: >"$FOOTPRINT/mcp"
while [ $# -gt 0 ]; do
	case $1 in
	--append-system-prompt) printf %s "$2" >"$FOOTPRINT/briefing" ;;
	--input-format) head -n 1 >"$FOOTPRINT/control" ;;
	esac
	shift
done
{
	echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"footprint","version":"0"}}}'
	echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
	echo '{"jsonrpc":"2.0","id":2,"method":"tools/list"}'
	# The server ends with its input, answered or not.
	for _ in $(seq 3000); do
		[ "$(wc -l <"$FOOTPRINT/mcp")" -ge 2 ] && break
		sleep 0.02
	done
} | orch mcp >"$FOOTPRINT/mcp"
