@compute @workgroup_size(1)
fn main() {
    //@print("{} of {}", FACTOR, T(7))
}
