# The night routine. Nothing is pushed to the base; one pull request is left open for the morning.
branch_prefix: agent/feat-
integration_branch: agent/integrated
log_branch: agent/log
pull_requests: false

# The queue. Its columns are Ready, In Progress, Done and Blocked.
BOARD

# Each stage's model, and how many stages may write code in a night.
stages: {triage: opus, review: sonnet, feature: sonnet, qa: haiku, per_night: 1}

security_scan: true

# Add `remote`, and the vault is pulled and pushed.
memory: {vault: ~/.night-mem}

# Labels count first, then paths, then words. A file .claude/agents/NAME.md replaces the instructions and the model.
specialists:
  - {name: debugger, labels: [bug, crash], words: [crash, crashes, stack trace, traceback, panic]}
  - {name: security-reviewer, labels: [security, auth], paths: ["**/auth/**"], words: [auth, login, security, RLS]}
  - {name: ml-analyst, labels: [ml], paths: ["**/*.ipynb"], words: [ML, sentiment, classifier]}
  - {name: data-engineer, labels: [data], paths: ["**/*.sql", "**/migrations/**"], words: [scraper, database, DB, scheduler]}
  - {name: devops-engineer, labels: [ci, devops], paths: [".github/**", "**/Dockerfile"], words: [CI, Docker, Makefile]}
  - {name: frontend-engineer, labels: [frontend, ui], paths: ["**/*.{tsx,jsx,css}"], words: [React, frontend]}
