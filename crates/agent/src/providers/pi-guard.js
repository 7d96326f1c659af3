// Has pi ask Relay's guard before each shell command. If this throws, pi blocks the command.
import { spawnSync } from 'node:child_process';

export default function (pi) {
  pi.on('tool_call', ({ toolName, input }) => {
    if (toolName !== 'bash') return undefined;
    const event = { hook_event_name: 'PreToolUse', tool_name: 'Bash', tool_input: input, cwd: process.cwd() };
    const options = { input: JSON.stringify(event), encoding: 'utf8', timeout: 60_000 };
    const { status, stderr } = spawnSync('/bin/sh', ['-c', process.env.RELAY_GUARD ?? 'exit 2'], options);
    return status === 0 ? undefined : { block: true, reason: stderr || "Relay's guard could not run" };
  });
}
