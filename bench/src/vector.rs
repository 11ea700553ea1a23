//! Vectors in space, for the references.

pub(crate) type Vector = [f64; 3];

pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn along(from: Vector, t: f64, by: Vector) -> Vector {
    [
        from[0] + t * by[0],
        from[1] + t * by[1],
        from[2] + t * by[2],
    ]
}

pub(crate) fn unit(a: Vector) -> Vector {
    along([0.0; 3], dot(a, a).sqrt().recip(), a)
}
