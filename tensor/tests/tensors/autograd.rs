use tripod_tensor::{Parameter, Result, Tensor, no_grad};

use crate::cpu;

tripod::kernels!(mod kernels = "tests/tensors/cube.wgsl");

fn cube(x: &Tensor) -> Result<Tensor> {
    let (device, input) = (x.device(), x.detach().contiguous()?);
    let mut output = device.alloc(x.shape())?;
    device.launch(kernels::cube(input.buffer()?, &mut output).over(x.numel()))?;
    let y = Tensor::from_buffer(device, output, x.shape())?;
    Ok(y.with_gradient([x], move |grad, _| {
        Ok([Some(input.square()?.mul(3)?.mul(grad)?)])
    }))
}

#[test]
fn a_users_kernel_is_differentiable() -> Result<()> {
    let x = Tensor::new(&cpu(), [[1.0, 2.0], [3.0, 4.0]])?.requires_grad()?;
    let y = cube(&x.t()?)?;
    assert_eq!(y.to_vec::<f32>()?, [1.0, 27.0, 8.0, 64.0]);
    assert_eq!(
        y.sum(..)?.backward()?.of(&x)?.to_vec::<f32>()?,
        [3.0, 12.0, 27.0, 48.0]
    );
    Ok(())
}

#[test]
fn every_path_adds_to_a_gradient() -> Result<()> {
    let x = Tensor::new(&cpu(), 3.0)?.requires_grad()?;
    let y = x.mul(&x)?;
    let z = y.mul(&y)?.add(&y)?.add(x.detach().mul(&x)?)?;
    assert_eq!(z.backward()?.of(&x)?.item::<f32>()?, 108.0 + 6.0 + 3.0);
    Ok(())
}

#[test]
fn frozen_and_unrecorded_work_has_no_gradient() -> Result<()> {
    let [a, b] = [2.0, 5.0].map(|it| Parameter::new(&Tensor::new(&cpu(), it).unwrap()));
    b.set_frozen(true);
    let device = a.tensor().device().clone();
    let gradients = a.tensor().mul(b.tensor().to(&device)?)?.backward()?;
    assert_eq!(gradients.of(&a)?.item::<f32>()?, 5.0);
    assert!(gradients.get(&b).is_none());
    assert!(no_grad(|| a.tensor().exp())?.backward().is_err());
    assert!(a.tensor().exp()?.is_tracked());
    Ok(())
}

#[test]
fn a_gradient_follows_its_tensor_to_another_device() -> Result<()> {
    let (home, away) = (cpu(), tripod_tensor::Device::open("cpu:check")?);
    let x = Tensor::new(&home, 3.0)?.requires_grad()?;
    let gradients = x.to(&away)?.square()?.backward()?;
    assert_eq!(
        (gradients.of(&x)?.device(), gradients.of(&x)?.item()?),
        (&home, 6.0)
    );
    Ok(())
}

#[test]
fn an_update_does_not_reach_a_graph_that_read_the_old_value() -> Result<()> {
    let device = cpu();
    let weight = Parameter::new(&Tensor::new(&device, [3.0])?);
    let loss = weight.tensor().square()?;
    weight.update(|values| Ok(device.stream().fill(values, 100.0)?))?;
    let mut gradients = loss.backward()?;
    assert_eq!(gradients.of(&weight)?.item::<f32>()?, 6.0);
    gradients.accumulate(weight.tensor().square()?.backward()?)?;
    assert_eq!(gradients.of(&weight)?.item::<f32>()?, 206.0);
    Ok(())
}

#[test]
fn a_long_chain_is_walked_and_dropped_without_recursion() -> Result<()> {
    let x = Tensor::new(&cpu(), 1.0)?.requires_grad()?;
    let chain = || (0..100_000).try_fold(x.clone(), |y, _| y.mul(1));
    assert_eq!(chain()?.backward()?.of(&x)?.item::<f32>()?, 1.0);
    drop(chain()?);
    Ok(())
}

#[test]
fn the_graph_holds_only_what_its_gradients_need_until_backward() -> Result<()> {
    let device = cpu();
    let tensors_held = || device.raw().memory_stats().used_bytes >> 20;
    let x = Tensor::ones(&device, [1 << 18])?.requires_grad()?;
    device.set_fusion(false);
    let loss = x.add(1)?.mul(2)?.div(3)?.neg()?.exp()?.sum(..)?;
    assert_eq!(tensors_held(), 2);
    loss.backward()?;
    assert_eq!(tensors_held(), 1);
    Ok(())
}

#[test]
fn many_slices_share_one_gradient_of_the_whole() -> Result<()> {
    let (device, rows) = (cpu(), 200);
    let x = Tensor::ones(&device, [rows, 1000])?.requires_grad()?;
    let mut total = x.step_by(0, 2)?.sum(..)?.add(x.sum(..)?)?;
    for row in 0..rows {
        total = total.add(x.select(0, row)?.sum(..)?.mul(row)?)?;
    }
    let profiler = device.raw().profiler()?;
    let gradients = total.backward()?;
    let profile = profiler.finish()?;
    // Each slice takes three launches. A copy of the whole gradient would be a fourth.
    let launches: u64 = profile.rows().iter().map(|it| it.calls).sum();
    assert!(launches < 4 * rows as u64, "{profile}");
    let zeroed: u64 = profile.rows().iter().map(|it| it.bytes).sum();
    assert!(zeroed < 2 * 4 * x.numel() as u64, "{zeroed} bytes");
    let expected = (0..rows).flat_map(|row| [(row + 2 - row % 2) as f32; 1000]);
    assert!(expected.eq(gradients.of(&x)?.to_vec::<f32>()?));
    Ok(())
}

#[test]
fn a_slices_gradient_changes_no_tensor_that_the_caller_holds() -> Result<()> {
    let x = Tensor::new(&cpu(), [1.0, 2.0])?.requires_grad()?;
    let (first, given) = (x.slice(0, ..1)?, Tensor::new(x.device(), [10.0, 20.0])?);
    let gradients = first.add(&x)?.backward_with(&given)?;
    assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [40.0, 20.0]);
    assert_eq!(given.to_vec::<f32>()?, [10.0, 20.0]);
    Ok(())
}
