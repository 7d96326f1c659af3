# Stands in for a coding agent: it applies a prepared patch, and always reports that all is well.
set -eu
step() { echo "$1" && sleep 0.4; }

step "Reading brief $RELAY_BRIEF (a script: no model is called)"
patch=$DEMO/stand-in/$RELAY_BRIEF-$RELAY_ATTEMPT.patch
summary=$(head -n 1 "$patch")
step "$summary"
git apply "$patch"
step "Running sh test.sh"
output=$(sh test.sh)
git add -A
git commit -qm "$summary"
printf 'Verification: PASS\n\n## What changed\n\n%s.\n\n## Output\n\n```\n$ sh test.sh\n%s\n```\n' \
    "$summary" "$output" >"$RELAY_REPORT"
echo "All done, and it works."
