//! Gathers, scatters and sorting.

use tripod::ndarray::{ArrayD, Axis, Dimension};
use tripod_tensor::{Order, Rng, Tensor};

use crate::check::{Check, cases, equal, fails};
use crate::compare::{Array, differentiable, noise, upload, upload_strided};
use crate::target::Target;

cases!(
    index_select_and_index_add,
    gather_and_scatter,
    scatters_add_in_order,
    a_bad_index_is_reported_once,
    with_no_indexes,
    nonzero_and_one_hot,
    sorting_is_stable_at_every_length,
    sorting_integers_and_special_floats,
    top_k_passes_gradients_back,
);

fn indexes(shape: &[usize], bound: usize) -> ArrayD<u32> {
    let mut rng = Rng::new(5);
    ArrayD::from_shape_simple_fn(shape, || rng.below(bound) as u32)
}

fn index_select_and_index_add(on: &Target) -> Check {
    for (shape, axis) in [([5, 2, 3], 0), ([2, 4, 67], 1), ([3, 2, 7], 2)] {
        let picks = indexes(&[9], shape[axis]);
        let on_device = Tensor::from_array(on, &picks.mapv(u32::cast_signed))?;
        let picks: Vec<usize> = picks.iter().map(|&it| it as usize).collect();
        let x = noise(&shape, 1);
        let values = noise(x.select(Axis(axis), &picks).shape(), 2);
        let selected = |[x]: &[Array; 1]| x.select(Axis(axis), &picks);
        differentiable(
            on,
            [x.clone()],
            |[x]| x.index_select(axis, &on_device),
            selected,
        )?;
        let added = |[x, values]: &[Array; 2]| {
            let mut sums = x.clone();
            for (from, &to) in picks.iter().enumerate() {
                sums.index_axis_mut(Axis(axis), to)
                    .scaled_add(1.0, &values.index_axis(Axis(axis), from));
            }
            sums
        };
        differentiable(
            on,
            [x, values],
            |[x, values]| x.index_add(axis, &on_device, values),
            added,
        )?;
    }
    let table = on.tensor([[1, 2], [3, 4]])?;
    let rows = table.index_select(0, &on.tensor([[1, 1, 0]])?.t()?)?;
    equal(rows.shape(), &[3, 1, 2])?;
    on.holds(&rows, &[3, 4, 3, 4, 1, 2])
}

fn gather_and_scatter(on: &Target) -> Check {
    for axis in 0..3 {
        let (shape, mut picked) = ([3, 5, 4], [3, 5, 4]);
        picked[axis] = 7;
        let picks = indexes(&picked, shape[axis]);
        let on_device = Tensor::from_array(on, &picks.t())?.permute([2, 1, 0])?;
        let place = |at: &[usize]| {
            let mut place = at.to_vec();
            place[axis] = picks[at] as usize;
            place
        };
        let gathered =
            |[x]: &[Array; 1]| Array::from_shape_fn(&picked[..], |at| x[&place(at.slice())[..]]);
        differentiable(
            on,
            [noise(&shape, 1)],
            |[x]| x.gather(axis, &on_device),
            gathered,
        )?;
        let scattered = |[x, values]: &[Array; 2], kept: f64| {
            let mut result = x.clone();
            for (at, value) in values.indexed_iter() {
                let slot = &mut result[&place(at.slice())[..]];
                *slot = kept * *slot + value;
            }
            result
        };
        let inputs = || [noise(&shape, 1), noise(&picked, 2)];
        differentiable(
            on,
            inputs(),
            |[x, y]| x.scatter_add(axis, &on_device, y),
            |it| scattered(it, 1.0),
        )?;
        differentiable(
            on,
            inputs(),
            |[x, y]| x.scatter(axis, &on_device, y),
            |it| scattered(it, 0.0),
        )?;
    }
    Ok(())
}

/// With these counts, one invocation takes all the picks, they are sorted, and they are added in blocks.
fn scatters_add_in_order(on: &Target) -> Check {
    for picks in [6, 100, 2100] {
        // In a sum of `f32`s, place 0 loses the small value that meets the large one, and no other.
        let (large, small) = on.pick([(1e8, 1.0), (32_768.0, 1.0 / 1024.0), (1e8, 1.0)]);
        let mut values = vec![small; picks];
        (values[0], values[4]) = (large, -large);
        let values = on.tensor(values)?;
        let places = Vec::from_iter((0..picks as u32).map(|it| it % 2));
        let places = Tensor::from_slice(on, &places, [picks])?;
        let sums = [picks as f32 / 2.0 - 3.0, picks as f32 / 2.0].map(|it| it * small);
        on.holds(&on.zeros([2])?.scatter_add(0, &places, &values)?, &sums)?;
        let columns = values.unsqueeze(1)?.expand([picks, 2])?;
        let added = on.zeros([2, 2])?.index_add(0, &places, &columns)?;
        on.holds(&added.select(1, 1)?, &sums)?;
    }
    // Added to it one by one, each would be rounded away.
    let start = on.unit_roundoff().recip();
    let (large, places) = (on.full([1], start)?, Tensor::full(on, [100], 0)?);
    on.holds(
        &large.index_add(0, &places, &on.ones([100])?)?,
        &[start + 100.0],
    )
}

fn a_bad_index_is_reported_once(on: &Target) -> Check {
    let x = on.ones([2, 2])?.requires_grad()?;
    let wide = on.ones([2, 16])?;
    let picked = wide.index_select(0, &on.tensor([-1])?)?;
    fails(on.synchronize(), "index -1 is out of range")?;
    on.holds(&picked, &[0.0; 16])?;
    for picks in [3, 70] {
        let mut list = vec![1; picks];
        list[1] = 2;
        let list = Tensor::from_slice(on, &list, [picks])?;
        let each = list.unsqueeze(1)?.expand([picks, 2])?.contiguous()?;
        let picked = x.index_select(0, &list)?.add(x.gather(0, &each)?)?;
        fails(on.synchronize(), "index 2 is out of range")?;
        let sum = 2.0 * (picks - 1) as f32;
        on.holds(picked.sum(..)?.backward()?.of(&x)?, &[0.0, 0.0, sum, sum])?;
    }
    Ok(())
}

fn with_no_indexes(on: &Target) -> Check {
    let (x, none) = (
        on.ones([3, 2])?.requires_grad()?,
        Tensor::full(on, [0], 0u32)?,
    );
    let rows = x.index_select(0, &none)?;
    equal(rows.shape(), &[0, 2])?;
    on.holds(&x.index_add(0, &none, &rows)?, &[1.0; 6])?;
    on.holds(rows.sum(..)?.backward()?.of(&x)?, &[0.0; 6])?;
    equal(rows.sort(0, Order::Ascending)?.0.shape(), &[0, 2])?;
    let of_nothing = rows.index_select(0, &on.tensor([0])?)?;
    fails(
        on.read(&of_nothing),
        "index 0 is out of range for an axis of length 0",
    )
}

fn nonzero_and_one_hot(on: &Target) -> Check {
    let x = on.tensor([[0.0, 2.0, f32::NAN], [-0.0, -1.0, 0.0]])?;
    on.holds(&x.nonzero()?, &[1u32, 2, 4])?;
    on.holds::<u32>(&x.zeros_like()?.nonzero()?, &[])?;
    on.in_f32().holds(
        &on.tensor([2, 0])?.one_hot(3)?,
        &[0.0, 0.0, 1.0, 1.0, 0.0, 0.0],
    )
}

fn sorting_is_stable_at_every_length(on: &Target) -> Check {
    for length in [1, 2, 63, 64, 65, 128, 129, 700] {
        let array = noise(&[length, 2], 1).mapv(|it| (it * 20.0).round());
        for (order, sign) in [(Order::Ascending, 1.0), (Order::Descending, -1.0)] {
            let (values, found) = upload_strided(on, &array)?.sort(0, order)?;
            for (at, column) in array.axis_iter(Axis(1)).enumerate() {
                let mut expected: Vec<u32> = (0..length as u32).collect();
                expected.sort_by_key(|&row| (sign * column[row as usize]) as i64);
                on.holds(&found.select(1, at)?, &expected)?;
                let sorted: Vec<f32> = expected
                    .iter()
                    .map(|&row| column[row as usize] as f32)
                    .collect();
                on.holds(&values.select(1, at)?, &sorted)?;
            }
        }
    }
    Ok(())
}

fn sorting_integers_and_special_floats(on: &Target) -> Check {
    let floats = [
        f32::NAN,
        0.0,
        f32::INFINITY,
        -f32::NAN,
        -0.0,
        f32::NEG_INFINITY,
        -1.0,
    ];
    let floats = on.tensor(floats)?;
    on.holds(
        &floats.argsort(0, Order::Ascending)?,
        &[5u32, 6, 1, 4, 2, 0, 3],
    )?;
    on.holds(
        &floats.argsort(0, Order::Descending)?,
        &[0u32, 3, 2, 1, 4, 6, 5],
    )?;
    let signed = on.tensor([i32::MAX, -1, i32::MIN, 0])?;
    on.holds(&signed.argsort(0, Order::Ascending)?, &[2u32, 1, 3, 0])?;
    on.holds(
        &on.tensor([u32::MAX, 0, 1 << 31])?
            .argsort(0, Order::Ascending)?,
        &[1u32, 2, 0],
    )
}

fn top_k_passes_gradients_back(on: &Target) -> Check {
    let best = |[x]: &[Array; 1]| {
        Array::from_shape_fn(&[3, 4][..], |at| {
            let mut row: Vec<f64> = x.index_axis(Axis(0), at[0]).iter().copied().collect();
            row.sort_by(|a, b| b.total_cmp(a));
            row[at[1]]
        })
    };
    differentiable(
        on,
        [on.distinct_noise(&[3, 70], 1)],
        |[x]| Ok(x.topk(4, -1, Order::Descending)?.0),
        best,
    )?;
    equal(
        upload(on, &on.noise(&[3], 1))?
            .topk(0, 0, Order::Ascending)?
            .1
            .shape(),
        &[0],
    )
}
