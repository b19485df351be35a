# shellcheck shell=bash
# What all the scripts share.

# Debian keeps servers where an ordinary user's PATH does not look.
PATH=$PATH:/usr/sbin

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/skillstack-test

say() { echo "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

has() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...: installs Debian packages, or says which ones to install.
install_packages() {
  (($#)) || return 0
  local as_root=() options=(--no-install-recommends --no-remove)
  has apt-get || die "there is no apt-get; install your system's version of these Debian packages: $*"
  if ((EUID != 0)); then
    has sudo || die "there is no sudo; run this as root: apt-get install $*"
    as_root=(sudo)
  fi
  say "Installing $*"
  if [[ -t 0 ]]; then
    read -rp "Debian also starts the services of these packages, if they have any. Go on? [Y/n] "
    [[ $REPLY != [Nn]* ]] || die "install these yourself, and run this again: $*"
  fi
  {
    "${as_root[@]}" apt-get update -qq &&
      "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq "${options[@]}" "$@"
  } >&2 || die "could not install packages; run this as root: apt-get install $*"
}

# need COMMAND:PACKAGE...: installs the package of each command that is missing.
need() {
  local pair missing=()
  for pair; do
    has "${pair%%:*}" || missing+=("${pair#*:}")
  done
  install_packages "${missing[@]}"
}

# install_once PREFIX VERSIONS COMMAND...: runs the command, unless it has already filled PREFIX with these versions.
install_once() {
  [[ -f $1/installed && $(<"$1/installed") == "$2" ]] && return
  rm -rf "$1"
  "${@:3}"
  echo "$2" >"$1/installed"
}

# install_from_conda_forge PREFIX PACKAGE...
install_from_conda_forge() {
  local tool arguments=(create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}")
  for tool in micromamba mamba conda; do
    has "$tool" || continue
    say "Installing ${*:2} in $1"
    MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$CACHE/mamba} "$tool" "${arguments[@]}" >&2
    return
  done
  die "these come from conda-forge, because Debian lacks them: ${*:2}. Put micromamba (or mamba, or conda) on the PATH:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
and run this again. It will run: micromamba ${arguments[*]}"
}
