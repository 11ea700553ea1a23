//! The assignment of least cost, by the Hungarian algorithm with shortest augmenting paths.

/// Pairs of a row and a column, as many as the shorter side has, in which neither is used twice.
/// A cost that is not finite counts as 0, and leaves it to the loss to report the divergence.
pub fn assign([rows, columns]: [usize; 2], cost: &dyn Fn(usize, usize) -> f32) -> Vec<[usize; 2]> {
    if rows > columns {
        let pairs = assign([columns, rows], &|column, row| cost(row, column));
        return pairs.into_iter().map(|[a, b]| [b, a]).collect();
    }
    let finite = |it: f32| if it.is_finite() { f64::from(it) } else { 0.0 };
    let costs = (0..rows * columns).map(|it| finite(cost(it / columns, it % columns)));
    let costs = Vec::from_iter(costs);

    // Less its row's and its column's potential, no cost is negative, and a matched one is 0.
    let (mut row_potentials, mut column_potentials) = (vec![0.0; rows], vec![0.0; columns]);
    // One more column holds the row that is being added.
    let (mut owners, start) = (vec![None; columns + 1], columns);
    for new_row in 0..rows {
        owners[start] = Some(new_row);
        let (mut distances, mut previous) = (vec![f64::INFINITY; columns], vec![start; columns]);
        let (mut open, mut visited) = (Vec::from_iter(0..columns), Vec::new());
        let (mut column, mut distance) = (start, 0.0);
        while let Some(row) = owners[column] {
            visited.push((row, column, distance));
            let mut nearest = 0;
            for (place, &next) in open.iter().enumerate() {
                let step =
                    costs[row * columns + next] - row_potentials[row] - column_potentials[next];
                if distance + step < distances[next] {
                    (distances[next], previous[next]) = (distance + step, column);
                }
                if distances[next] < distances[open[nearest]] {
                    nearest = place;
                }
            }
            column = open.swap_remove(nearest);
            distance = distances[column];
        }
        for (row, column, reached_at) in visited {
            row_potentials[row] += distance - reached_at;
            if column != start {
                column_potentials[column] -= distance - reached_at;
            }
        }
        while column != start {
            owners[column] = owners[previous[column]];
            column = previous[column];
        }
    }
    let pairs = (0..columns).filter_map(|column| Some([owners[column]?, column]));
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use tripod_tensor::Rng;

    use super::assign;

    /// Tries every way to make `pairs` more, from `row` on, with the columns that are not `taken`.
    fn least(costs: &[Vec<f32>], row: usize, taken: u32, pairs: usize) -> f32 {
        match costs.get(row) {
            _ if pairs == 0 => 0.0,
            None => f32::INFINITY,
            Some(own) => (0..own.len())
                .filter(|it| taken >> it & 1 == 0)
                .map(|it| own[it] + least(costs, row + 1, taken | 1 << it, pairs - 1))
                .fold(least(costs, row + 1, taken, pairs), f32::min),
        }
    }

    #[test]
    fn finds_what_an_exhaustive_search_finds() {
        let mut rng = Rng::new(0);
        for case in 0..490 {
            let (rows, columns) = (case % 7, case / 7 % 7);
            // Small whole numbers tie often, and add exactly.
            let mut row = |_| Vec::from_iter((0..columns).map(|_| (rng.bits() % 9) as f32 - 4.0));
            let costs = Vec::from_iter((0..rows).map(&mut row));
            let pairs = assign([rows, columns], &|row, column| costs[row][column]);
            for side in 0..2 {
                let distinct = HashSet::<_>::from_iter(pairs.iter().map(|it| it[side]));
                assert_eq!(distinct.len(), rows.min(columns));
            }
            let total: f32 = pairs.iter().map(|&[row, column]| costs[row][column]).sum();
            assert_eq!(total, least(&costs, 0, 0, rows.min(columns)), "{costs:?}");
        }
        assert_eq!(assign([2, 3], &|_, _| f32::NAN).len(), 2);
    }
}
