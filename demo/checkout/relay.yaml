# The waits are far shorter than a real site would want, so that the night fits in a minute.
deliver: merge
parallel: 2
poll: 2s
test: sh test.sh
proof: require
scope: {protected: [public/donate.html]}
agent: {{agent}}
retry: {attempts: 2, delay: 200ms}
review:
  serve: '"$DEMO_RELAY" demo-serve public $PORT'
  patience: 2s
canary:
  probes:
    - {url: "{{production}}/", contains: Farfield Observatory}
  revision: {url: "{{production}}/version.txt"}
  interval: 200ms
  watch_for: 600ms
watchdog: {min_free: 50MB}
alerts:
  - command: 'cat >> "$DEMO/alerts.txt"'
