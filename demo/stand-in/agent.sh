# Stands in for a coding agent: it applies a prepared patch, and always reports that all is well.
set -eu
step() { echo "$1" && sleep 0.4; }

step "Reading brief $RELAY_BRIEF (a script: no model is called)"
prompt=$(cat)
answer=$(printf '%s\n' "$prompt" | sed -n "/^## The owner's answer/,/^# /p")
if [ "$RELAY_BRIEF" = 5 ] && [ -z "$answer" ]; then
    printf 'Question: Which time should the site give?\n\n- 8 pm, all year\n- An hour after sunset\n' >"$RELAY_REPORT"
    exit
fi
patch=$DEMO/stand-in/$RELAY_BRIEF-$RELAY_ATTEMPT.patch
[ -f "$patch" ] || patch=/dev/null
summary=$(head -n 1 "$patch")
step "$summary"
git apply "$patch" || {
    echo 'Blocked: the stand-in is only a script, and has nothing more prepared for this brief.' >"$RELAY_REPORT"
    exit
}
case $answer in
*sunset*) sed 's/>8 pm</>An hour after sunset</' public/index.html >new && mv new public/index.html ;;
esac
step "Running sh test.sh"
output=$(sh test.sh)
git add -A
git commit -qm "$summary"
printf 'Verification: PASS\n\n## What changed\n\n%s.\n\n## Output\n\n```\n$ sh test.sh\n%s\n```\n' \
    "$summary" "$output" >"$RELAY_REPORT"
echo "All done, and it works."
