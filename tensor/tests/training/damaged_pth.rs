//! Files of `torch.save` that are cut, damaged or lie. They are read under a cap on memory.

use std::fs;
use std::process::Command;

use tempfile::tempdir;
use tripod_tensor::weights::Reader;
use tripod_tensor::{Device, Result, Rng, Tensor};

use crate::weights::saved;
use crate::{assert_fails, assert_says};

/// Runs the calling test again with 512 MiB of address space. There `body` gets a function that
/// reads all of a file's tensors.
fn capped(body: impl FnOnce(&dyn Fn(&[u8]) -> Result<Vec<Tensor>>)) {
    if std::env::var_os("TRIPOD_TEST_CHILD").is_some() {
        // Each thread's stack counts against the cap.
        let device = tripod::Options::new().threads(1).open("cpu").unwrap();
        let (device, folder) = (Device::new(&device).unwrap(), tempdir().unwrap());
        let path = folder.path().join("model.pth");
        return body(&|bytes| {
            fs::write(&path, bytes).unwrap();
            let file = Reader::open(&path)?;
            (file.names().iter().map(|it| file.tensor(&device, it))).collect()
        });
    }
    let done = Command::new("sh")
        .args(["-c", "ulimit -v 524288 && exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        // glibc reserves 64 MiB of addresses for each further arena.
        .envs([("TRIPOD_TEST_CHILD", "1"), ("MALLOC_ARENA_MAX", "1")])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    assert_says(&said, &["1 passed"]);
}

fn int(value: i64) -> Vec<u8> {
    [&b"\x8a\x08"[..], &value.to_le_bytes()].concat()
}

fn tuple(values: &[i64]) -> Vec<u8> {
    let items = values.iter().flat_map(|&it| int(it));
    [b"(", &Vec::from_iter(items)[..], b"t"].concat()
}

/// The opcodes of a view of the storage `0`, which is said to have `count` floats.
fn view(count: i64, offset: i64, shape: &[i64], strides: &[i64]) -> Vec<u8> {
    let start =
        b"ctorch._utils\n_rebuild_tensor\n((U\x07storagectorch\nFloatStorage\nU\x010U\x06cuda:0";
    let (count, offset) = (int(count), int(offset));
    [
        &start[..],
        &count,
        b"tQ",
        &offset,
        &tuple(shape),
        &tuple(strides),
        b"tR",
    ]
    .concat()
}

fn dict_of(value: &[u8]) -> Vec<u8> {
    [b"\x80\x02}U\x01x", value, b"s."].concat()
}

/// The storage `0` counts up from zero.
fn floats(count: u32) -> Vec<u8> {
    (0..count)
        .flat_map(|it| (it as f32).to_le_bytes())
        .collect()
}

fn legacy(pickle: &[u8], count: u32) -> Vec<u8> {
    let start = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\x03.}.";
    let (keys, length) = (b"]U\x010a.", u64::from(count).to_le_bytes());
    [&start[..], pickle, keys, &length, &floats(count)].concat()
}

/// It has no checksums, so that damage reaches the parser. `stated` gives the size that the
/// directory has for each record.
fn zip_stating(pickle: &[u8], count: u32, stated: impl Fn(usize) -> usize) -> Vec<u8> {
    let (mut file, mut directory) = (Vec::new(), Vec::new());
    let [short, word] = [2, 4].map(|bytes| move |it: usize| it.to_le_bytes()[..bytes].to_vec());
    for (name, data) in [("a/data.pkl", pickle), ("a/data/0", &floats(count))] {
        let (size, offset) = (word(stated(data.len())), word(file.len()));
        let fields = [&[0; 14][..], &size, &size, &short(name.len()), &[0; 2]].concat();
        let name = name.as_bytes();
        directory.extend([&b"PK\x01\x02\0\0"[..], &fields, &[0; 10], &offset, name].concat());
        file.extend([&b"PK\x03\x04"[..], &fields, name, data].concat());
    }
    let (size, offset) = (word(directory.len()), word(file.len()));
    let end = b"PK\x05\x06\0\0\0\0\x02\0\x02\0";
    [&file[..], &directory, end, &size, &offset, &[0; 2]].concat()
}

fn both(pickle: &[u8], count: u32) -> [Vec<u8>; 2] {
    [zip_stating(pickle, count, |it| it), legacy(pickle, count)]
}

#[test]
fn honest_files_from_the_same_builders_are_read() {
    capped(|read| {
        // It takes several pieces.
        let transposed = view(600_001, 1, &[1000, 600], &[1, 1000]);
        let expected = (0..600_000).map(|at| (1 + at / 600 + at % 600 * 1000) as f32);
        // Python 2 pickled an `OrderedDict` as a list of pairs.
        let start = b"\x80\x02ccollections\nOrderedDict\n]](U\x01x";
        let pairs = [&start[..], &transposed, b"ea\x85R."].concat();
        for pickle in [dict_of(&transposed), pairs] {
            for file in both(&pickle, 600_001) {
                let values = read(&file).unwrap()[0].to_vec::<f32>().unwrap();
                assert!(values.into_iter().eq(expected.clone()));
            }
        }
    });
}

#[test]
fn sizes_that_lie_are_refused() {
    capped(|read| {
        for (tensor, problem) in [
            (view(4, 0, &[5], &[1]), "go past its 16 bytes"),
            (view(4, 0, &[1 << 30], &[1]), "go past"),
            (view(4, 0, &[i64::MAX; 3], &[i64::MAX; 3]), "go past"),
            (view(4, 0, &[2, 2], &[1 << 62, 1]), "go past"),
            (view(4, 1, &[4], &[1]), "go past"),
            (view(4, i64::MAX, &[], &[]), "go past"),
            (view(4, 0, &[1 << 30], &[0]), "repeats its 4 bytes"),
            (view(4, 0, &[1 << 32; 2], &[0; 2]), "repeats its 4 bytes"),
            (view(4, 0, &[0, 1 << 60], &[1, 1]), "`x` is too large"),
            (view(4, 0, &[1; 9], &[1; 9]), "more than 8 axes"),
            (view(4, 0, &[1; 1000], &[1; 1000]), "malformed"),
            (view(4, 3, &[4], &[-1]), "malformed"),
            (view(4, -1, &[4], &[1]), "malformed"),
            (view(4, 0, &[2, 2], &[1]), "malformed"),
            (b"X\xff\xff\xff\xff".into(), "cut short"),
            (b"\x8b\xff\xff\xff\x7f".into(), "cut short"),
            ([&[0x8e][..], &[0xff; 8]].concat(), "cut short"),
            (b"j\xff\xff\xff\xff".into(), "malformed"),
        ] {
            for file in both(&dict_of(&tensor), 4) {
                assert_fails(read(&file), &["model.pth", problem]);
            }
        }
        let [zip, old] = both(&dict_of(&view(1 << 30, 0, &[1 << 30], &[1])), 4);
        assert_fails(read(&zip), &["16 bytes, which is said to have 4294967296"]);
        assert_fails(read(&old), &["cut short"]);
        let smaller = dict_of(&view(3, 0, &[3], &[1]));
        assert_fails(read(&legacy(&smaller, 4)), &["has two sizes"]);
        let large = dict_of(&view(1 << 29, 0, &[1 << 29], &[1]));
        for record in [16, large.len()] {
            let zip = zip_stating(&large, 4, |it| if it == record { 1 << 31 } else { it });
            assert_fails(read(&zip), &["past the end of the file"]);
        }
    });
}

#[test]
fn deep_nesting_and_bombs_are_refused() {
    capped(|read| {
        let (tensor, many) = (view(4, 0, &[4], &[1]), 1 << 22);
        let (nested, limit) = ("nest too deeply or hold too much", "limit of 64 MiB");
        let pairs = [
            b"ccollections\nOrderedDict\nq\0](NN\x86",
            &b"2".repeat(1 << 16)[..],
        ];
        let long_key = [b"}T\0\x04\0\0", &[b'k'; 1024][..], &tensor, b"s"].concat();
        for (value, problem) in [
            ([b"N", &b"\x85".repeat(500_000)[..]].concat(), nested),
            // A list that holds itself.
            (b"]2a".into(), nested),
            // Each tuple holds the one before it twice.
            ([b"N", &b"q\0h\0\x86".repeat(30)[..]].concat(), nested),
            ([&tensor[..], &b"2\x86".repeat(30)].concat(), nested),
            ([&long_key[..], &b"2\x86".repeat(30)].concat(), nested),
            (b"N".repeat(many), limit),
            (b"(".repeat(many), limit),
            ([b"N", &b"\x85".repeat(many)[..]].concat(), limit),
            ([b"N", &b"\x94".repeat(many)[..]].concat(), limit),
            // Each call would copy the same long list.
            (
                [
                    &pairs.concat()[..],
                    b"e\x85q\x01",
                    &b"h\0h\x01R".repeat(1 << 16),
                ]
                .concat(),
                limit,
            ),
            (b"Nr\xff\xff\xff\xff".into(), "no tensors"),
            ([b"c", &b"x".repeat(many)[..]].concat(), "malformed"),
        ] {
            assert_fails(read(&legacy(&dict_of(&value), 4)), &["model.pth", problem]);
        }
    });
}

#[test]
fn any_cut_is_noticed_and_no_damage_causes_a_panic() {
    capped(|read| {
        let mut rng = Rng::new(0);
        let show = |all: Vec<Tensor>| Vec::from_iter(all.iter().map(Tensor::to_string));
        for name in ["zip.pth", "legacy.pth"] {
            let whole = fs::read(saved(name)).unwrap();
            let expected = show(read(&whole).unwrap());
            for length in (0..whole.len()).rev().step_by(13) {
                assert_fails(read(&whole[..length]), &["model.pth: ", "cut short"]);
            }
            let mut refused = 0;
            for _ in 0..500 {
                let mut bytes = whole.clone();
                bytes[rng.below(whole.len())] = rng.bits() as u8;
                match read(&bytes) {
                    // The legacy format has no checksums.
                    Ok(found) => assert!(name != "zip.pth" || show(found) == expected),
                    Err(_) => refused += 1,
                }
            }
            assert!((100..500).contains(&refused), "{refused}");
        }
    });
}
