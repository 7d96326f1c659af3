# Keeps the demo apart from its user's own Relay and git settings. $DEMO is the demo's folder.
for name in $(env | sed -n 's/^\(GIT_[A-Z0-9_]*\)=.*/\1/p'); do
    [ "$name" = GIT_EXEC_PATH ] || unset "$name"
done
export DEMO DEMO_RELAY={{relay}}
export RELAY_HOME="$DEMO/home" XDG_CONFIG_HOME="$DEMO/config"
export GIT_CONFIG_GLOBAL="$DEMO/gitconfig" GIT_CONFIG_NOSYSTEM=1
