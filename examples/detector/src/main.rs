//! Faster R-CNN: training, detection and COCO scoring.

fn main() {}
