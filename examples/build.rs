//! Compiles `builtin` into the examples. A skill there that does not load fails the build.

fn main() {
    skillstack_embedded::build_strict("builtin");
}
