//! The text of an MTL file. Only the diffuse colour and its texture matter here.

use image::Rgb;

use super::colours::{converter, number};
use super::{keyword_and_rest, lines};

/// A `newmtl` record, and what follows it.
pub struct Definition {
    pub name: String,
    pub colour: Option<Rgb<u8>>,
    pub map: Option<Map>,
}

/// A `map_Kd` record.
pub struct Map {
    pub file: String,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    pub is_clamped: bool,
}

/// The materials, and a remark on the first line that cannot be read.
pub fn parse(text: &str) -> (Vec<Definition>, Option<String>) {
    let (mut materials, mut fault) = (Vec::<Definition>::new(), None);
    for (line, number) in lines(text).zip(1usize..) {
        let (keyword, rest) = keyword_and_rest(line);
        let is_read = match (&*keyword.to_ascii_lowercase(), materials.last_mut()) {
            ("newmtl", _) => {
                let (name, colour, map) = (rest.to_owned(), None, None);
                materials.push(Definition { name, colour, map });
                true
            }
            ("kd", Some(material)) => {
                material.colour = colour(rest).map(|it| converter(it)(it));
                material.colour.is_some()
            }
            // Some exporters write the keyword alone for a material with no texture.
            ("map_kd", Some(material)) if !rest.is_empty() => {
                material.map = map(rest);
                material.map.is_some()
            }
            _ => true,
        };
        if !is_read {
            let expected = "`Kd RED GREEN BLUE` with decimal points, or `map_Kd [OPTIONS] FILE`";
            fault.get_or_insert_with(|| {
                format!("line {number}: `{:.80}` is not {expected}", line.trim())
            });
        }
    }
    (materials, fault)
}

fn colour(text: &str) -> Option<[f32; 3]> {
    let words = text.split('#').next()?.split_whitespace();
    match words.map(number).collect::<Option<Vec<_>>>()?[..] {
        [grey] => Some([grey; 3]),
        [red, green, blue] | [red, green, blue, _] => Some([red, green, blue]),
        _ => None,
    }
}

/// The file's name is all that follows the options, since it may have spaces.
fn map(mut rest: &str) -> Option<Map> {
    const WITH_A_WORD: [&str; 9] = [
        "-blendu",
        "-blendv",
        "-bm",
        "-boost",
        "-cc",
        "-colorspace",
        "-imfchan",
        "-texres",
        "-type",
    ];
    // It never takes the last word, which is part of the name even if it looks like a number.
    fn next(text: &str) -> Option<(&str, &str)> {
        let (word, rest) = text.split_once(char::is_whitespace)?;
        Some((word, rest.trim_start()))
    }
    let (mut scale, mut offset, mut is_clamped) = ([1.0; 3], [0.0; 3], false);
    while let Some((option, after)) = next(rest) {
        if option == "-clamp" || WITH_A_WORD.contains(&option) {
            let value;
            (value, rest) = next(after)?;
            is_clamped |= option == "-clamp" && value.eq_ignore_ascii_case("on");
            continue;
        }
        let mut unused = [0.0; 3];
        let values = match option {
            "-s" => &mut scale[..],
            "-o" => &mut offset,
            "-t" => &mut unused,
            "-mm" => &mut unused[..2],
            _ => break,
        };
        rest = after;
        for (i, slot) in values.iter_mut().enumerate() {
            match next(rest).and_then(|(word, after)| Some((number(word)?, after))) {
                Some(found) => (*slot, rest) = found,
                None if i == 0 => return None,
                None => break,
            }
        }
    }
    Some(Map {
        file: rest.to_owned(),
        scale: [scale[0], scale[1]],
        offset: [offset[0], offset[1]],
        is_clamped,
    })
}
