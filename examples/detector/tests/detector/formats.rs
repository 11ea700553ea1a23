//! COCO files in old encodings, and pictures in other formats than PNG and JPEG.

use std::fs;

use crate::harness::{Folder, TINY, annotations, photo};

#[test]
fn an_old_code_page_is_named_and_lost_letters_are_reported() {
    let folder = Folder::new();
    let text = annotations().to_string().replace("red", "Käfer");
    let latin = Vec::from_iter(text.chars().map(|it| it as u8));
    let found = r#"[{"image_id": 0, "category_id": 3, "bbox": [4, 20, 24, 20], "score": 1}]"#;
    folder.write("found.json", found);
    let eval = |truth: &[u8]| {
        folder.write("truth.json", truth);
        folder.run("eval --truth truth.json --detections found.json")
    };

    let clean = eval(text.as_bytes()).succeeds();
    assert!(clean.stdout.contains("Käfer") && !clean.stderr.contains("UTF-8"));
    let guessed = eval(&latin).ends(0, &["truth.json", "read as windows-1252", "`Käfer`"]);
    assert_eq!(guessed.stdout, clean.stdout);
    let mismarked = ["\u{feff}".as_bytes(), &latin].concat();
    eval(&mismarked).ends(0, &["warning: line 1 of truth.json", "letters are lost"]);
}

#[test]
fn webp_bmp_and_tiff_train_as_png_does() {
    let folder = Folder::with_data();
    let train = || {
        folder.run(&format!("{TINY} --iterations 2")).succeeds();
        let checkpoint = folder.read("run/checkpoint.safetensors");
        fs::remove_dir_all(folder.path("run")).unwrap();
        checkpoint
    };
    let wanted = train();

    let mut truth = annotations();
    for (index, name) in ["0.webp", "1.bmp", "2.tiff", "3.TIF"]
        .into_iter()
        .enumerate()
    {
        let path = folder.path(&format!("data/{name}"));
        photo(index as u32).save(path).unwrap();
        fs::remove_file(folder.path(&format!("data/{index}.png"))).unwrap();
        truth["images"][index]["file_name"] = name.into();
    }
    folder.write("data/boxes.json", truth.to_string());
    assert!(train() == wanted);
}
