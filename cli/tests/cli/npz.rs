//! `run` on archives that NumPy wrote.

use crate::harness::{Folder, npy};

/// `numpy.savez` of the float32 array `[1.5, -2]`.
const ONE: &[u8] = include_bytes!("../../npy/samples/one.npz");
/// `numpy.savez_compressed` of `x`, which is 3 by 4 float32, and `метки`, which is 3 int64.
const TWO: &[u8] = include_bytes!("../../npy/samples/two.npz");

#[test]
fn an_array_is_chosen_by_name_unless_it_is_alone() {
    let folder = Folder::with_data("", "array<f32>", "");
    folder.write("one.npz", ONE);
    folder.write("two.NPZ", TWO);
    let run = |file| folder.run(&format!("--in data={file} --out data=y.npy"));
    for file in ["one.npz", "one.npz:arr_0"] {
        run(file).succeeds();
        folder.assert_npy("y.npy", "'<f4'", "(2,)", &[1.5f32, -2.0]);
    }
    run("two.NPZ:x").succeeds();
    let x = [1u8, 2, 3, 4, 50, 60, 70, 80, 9, 0, 255, 7].map(f32::from);
    folder.assert_npy("y.npy", "'<f4'", "(3, 4)", &x);
    run("two.NPZ:метки").ends(0, &["converted two.NPZ:метки from int64"]);
    folder.assert_npy("y.npy", "'<f4'", "(3,)", &[10f32, 9.0, 10.0]);
}

#[test]
fn an_error_names_the_arrays_or_the_damage() {
    let folder = Folder::with_data("", "array<f32>", "");
    let mut flipped = ONE.to_vec();
    let value = ONE.windows(4).position(|it| it == 1.5f32.to_le_bytes());
    flipped[value.unwrap()] = 1;
    let several = "holds 2 arrays (`x`, `метки`); name one after a colon, as in FILE.npz:x";
    for (file, name, cause) in [
        (TWO, "", several),
        (TWO, ":y", "no array `y`; it holds `x`, `метки`"),
        (&TWO[..200], ":x", "not a whole .npz archive"),
        (b"", "", "not a whole .npz archive"),
        (&flipped, "", "its array `arr_0` is damaged"),
        (&npy("'<f4'", "()", &[0f32]), "", "it is a .npy file"),
    ] {
        folder.write("a.npz", file);
        let ran = folder.run(&format!("--in data=a.npz{name}"));
        ran.ends(1, &["a.npz", "for binding `data`", cause]);
    }
}
