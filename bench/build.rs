//! Compiles in the skills that the benchmark `embedded` opens.

fn main() {
    skillstack_embedded::build_strict("embedded");
}
