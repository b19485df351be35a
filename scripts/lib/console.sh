# shellcheck shell=bash
# The web console's own tools. Building the crates needs none of them.

# console_npm SCRIPT: runs one of the console's npm scripts, with the locked packages. Node is the one
# that scripts/clients installs, because the system's may be too old.
console_npm() (
  PATH=$SKILLSTACK_TEST_CLIENTS/bin:$PATH
  cd skill-server/console || exit
  [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts --no-audit --no-fund || exit
  npm run --silent "$1"
)
