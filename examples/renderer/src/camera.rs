//! Perspective cameras, in right-handed coordinates with y up.

use tripod_tensor::{Device, Error, Result, Tensor};

use crate::vector::{Point, cross, dot, times};

/// Nothing nearer to the eye is drawn, in the device's units.
pub const NEAR: f32 = 1e-3;

/// A camera that circles a point and looks at it. Angles are in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// What it looks at.
    pub look_at: Point,
    /// From there to the eye.
    pub distance: f64,
    /// 0 is level, and 90 straight above.
    pub elevation: f64,
    /// At 0 the eye is towards +z, and at 90 towards +x.
    pub azimuth: f64,
    /// From the bottom of the picture to its top.
    pub field_of_view: f64,
}

impl Camera {
    /// Looks at the origin, with a field of view of 30 degrees.
    pub fn new(distance: f64, elevation: f64, azimuth: f64) -> Self {
        Self {
            look_at: [0.0; 3],
            distance,
            elevation,
            azimuth,
            field_of_view: 30.0,
        }
    }

    /// Screen coordinates per unit of slope.
    pub fn zoom(&self) -> f64 {
        (self.field_of_view / 2.0).to_radians().tan().recip()
    }

    /// The distance from which a ball just fits in a picture of this width over height.
    pub fn distance_to_fit(&self, radius: f64, aspect: f64) -> f64 {
        radius * (self.zoom() / aspect.min(1.0)).hypot(1.0)
    }

    /// Its row in [`Cameras::from_parameters`]: the fields in their order.
    pub fn parameters(&self) -> [f64; 7] {
        let [x, y, z] = self.look_at;
        [
            x,
            y,
            z,
            self.distance,
            self.elevation,
            self.azimuth,
            self.field_of_view,
        ]
    }

    /// Right, up and ahead.
    pub(crate) fn axes(&self) -> [Point; 3] {
        let (up, level) = self.elevation.to_radians().sin_cos();
        let (sin, cos) = self.azimuth.to_radians().sin_cos();
        let (right, back) = ([cos, 0.0, -sin], [level * sin, up, level * cos]);
        [right, cross(back, right), times(back, -1.0)]
    }

    /// What x, y, z and 1 each add to a projected point.
    fn matrix(&self) -> [Point; 4] {
        let [right, up, ahead] = self.axes();
        let axes = [times(right, self.zoom()), times(up, self.zoom()), ahead];
        let mut shift = axes.map(|axis| -dot(axis, self.look_at));
        shift[2] += self.distance;
        let row = |i: usize| axes.map(|axis| axis[i]);
        [row(0), row(1), row(2), shift]
    }
}

/// Several cameras, on a device.
pub struct Cameras(Tensor);

impl Cameras {
    /// Uploads them.
    pub fn new(device: &Device, cameras: &[Camera]) -> Result<Self> {
        let numbers = cameras.iter().flat_map(Camera::matrix).flatten();
        let numbers = Vec::from_iter(numbers.map(|it| it as f32));
        Tensor::from_slice(device, &numbers, [cameras.len(), 4, 3]).map(Self)
    }

    /// From `[views, 7]` rows of [`Camera::parameters`], which then get a gradient.
    pub fn from_parameters(parameters: &Tensor) -> Result<Self> {
        let &[views, 7] = parameters.shape() else {
            let shape = parameters.shape();
            return Err(Error::other(format!(
                "cameras' parameters are [views, 7], but these are {shape:?}"
            )));
        };
        let radians = |column: usize| parameters.select(1, column)?.mul(1f32.to_radians());
        let (elevation, azimuth, half) = (radians(4)?, radians(5)?, radians(6)?.mul(0.5)?);
        let (up, level) = (elevation.sin()?, elevation.cos()?);
        let (sin, cos) = (azimuth.sin()?, azimuth.cos()?);
        let (zoom, zero) = (half.cos()?.div(half.sin()?)?, up.zeros_like()?);
        let axes = [
            [cos.clone(), zero.clone(), sin.neg()?],
            [up.mul(&sin)?.neg()?, level.clone(), up.mul(&cos)?.neg()?],
            [level.mul(&sin)?, up, level.mul(&cos)?],
        ];
        let scales = Tensor::stack(&[&zoom, &zoom, &zero.sub(1.0)?], 1)?;
        let axes = Tensor::stack(axes.as_flattened(), 1)?.reshape([views, 3, 3])?;
        let linear = axes.mul(scales.unsqueeze(2)?)?.transpose(1, 2)?;
        let centre = linear
            .mul(parameters.narrow(1, 0, 3)?.unsqueeze(2)?)?
            .sum(1)?;
        let shift = Tensor::stack(&[&zero, &zero, &parameters.select(1, 3)?], 1)?.sub(&centre)?;
        Tensor::cat(&[linear, shift.unsqueeze(1)?], 1).map(Self)
    }

    /// Those at these indexes.
    pub fn select(&self, indexes: &Tensor) -> Result<Self> {
        self.0.index_select(0, indexes).map(Self)
    }

    /// From `[vertices, 3]` to `[views, vertices, 2]` on the screen, where y runs from -1 at the
    /// bottom to 1 at the top. It is differentiable.
    pub fn project(&self, vertices: &Tensor) -> Result<Tensor> {
        let points = self.transform(vertices)?;
        let depths = points.narrow(2, 2, 1)?.maximum(NEAR)?;
        points.narrow(2, 0, 2)?.div(&depths)
    }

    /// `[views, vertices, 3]`: each screen position times its depth, and the depth.
    pub(crate) fn transform(&self, vertices: &Tensor) -> Result<Tensor> {
        let mut points = self.0.narrow(1, 3, 1)?;
        for axis in 0..3 {
            let (coordinates, rows) = (vertices.narrow(1, axis, 1)?, self.0.narrow(1, axis, 1)?);
            points = coordinates.mul_add(&rows, &points)?;
        }
        Ok(points)
    }
}
