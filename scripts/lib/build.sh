# shellcheck shell=bash
# What building the whole workspace takes.

install_build_tools() {
  has cargo || die "there is no cargo; install Rust, version 1.95 or later"
  need cc:gcc c++:g++ git:git jq:jq pkg-config:pkg-config
  pkg-config --exists openssl || install_packages libssl-dev
}

# workspace FILTER [OPTION...]: asks jq about the workspace's packages.
workspace() { cargo metadata --no-deps --format-version 1 | jq --raw-output "$@"; }

# tested_features [PACKAGE...]: prints every feature of these packages, or of all, but for the ones
# that compile OpenSSL or the benchmarks' peers.
tested_features() {
  # shellcheck disable=SC2016 # The variable is jq's.
  workspace '
    [ .packages[]
      | select($ARGS.positional == [] or (.name | IN($ARGS.positional[])))
      | .name + "/" + (.features | keys[] | select(test("^default$|vendored|peers") | not))
    ] | join(",")' --args "$@"
}
