# What the owner did before bed: pushed the site, and dropped six briefs into queue/.
set -eu
DEMO=$PWD
. ./env.sh
git init -q --bare -b main remote.git
cd checkout
git init -q -b main
git add -- . ':!queue'
git commit -qm 'Start the site'
git remote add origin "$DEMO/remote.git"
git push -qu origin main
