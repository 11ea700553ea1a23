override FACTOR: i32;
