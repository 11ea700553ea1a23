//! Face detection and encodings from dlib's model files.

fn main() {}
