use tripod_tensor::{Result, Tensor};

use crate::cpu;

#[test]
fn values_are_lined_up() -> Result<()> {
    let device = cpu();
    let x = Tensor::new(&device, [[1.0, -20.5], [f32::NAN, 0.0]])?;
    assert_eq!(
        format!("{x:.1}"),
        "[[  1.0, -20.5],\n [  NaN,   0.0]]\nTensor([2, 2], f32, cpu)"
    );
    assert_eq!(
        Tensor::new(&device, 1e-9)?.to_string(),
        "1.0000e-9\nTensor([], f32, cpu)"
    );
    assert_eq!(
        Tensor::zeros(&device, [2, 0])?.to_string(),
        "[]\nTensor([2, 0], f32, cpu)"
    );
    assert_eq!(
        Tensor::new(&device, [[[true]], [[false]]])?.to_string(),
        "[[[ true]],\n\n [[false]]]\nTensor([2, 1, 1], bool, cpu)"
    );
    Ok(())
}

#[test]
fn a_large_tensor_shows_its_corners() -> Result<()> {
    let x = Tensor::arange(&cpu(), 0..1000)?.expand([2_000_000, 1000])?;
    let row = "[  0,   1,   2, ..., 997, 998, 999]";
    let rows = [row, row, row, "...", row, row, row].join(",\n ");
    assert_eq!(
        x.to_string(),
        format!("[{rows}]\nTensor([2000000, 1000], u32, cpu)")
    );
    Ok(())
}
