//! The errors that a backend builds with constructors.

use tripod::backend::Region;
use tripod::{Capability, Error, Options};

#[test]
fn each_constructor_puts_its_arguments_in_their_places() {
    for (error, message) in [
        (Error::compile("toy refuses `f`"), "toy refuses `f`"),
        (
            Error::limit_exceeded("toy", "kernel `f`", "stack_bytes", 9, 8),
            "kernel `f` needs 9, but the limit `stack_bytes` of toy is 8",
        ),
        (
            Error::missing_capability("toy", "f", Capability::F64),
            "kernel `f` needs the capability `f64`, which toy does not have; use another device, such as `cpu`",
        ),
        (
            Error::bad_binding("toy", "f", "x", "is too short"),
            "binding `x` of kernel `f` on toy is too short",
        ),
        (
            Error::wrong_device("toy:1", "the buffer", "toy:0"),
            "the buffer belongs to toy:0, but was used on another device (toy:1)",
        ),
    ] {
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_range_that_bypasses_the_handle_is_an_invalid_argument() -> tripod::Result<()> {
    let device = Options::new().backend(toy::Toys).open("toy")?;
    let toy = device.backend();
    let (stream, buffer) = (toy.stream()?, &toy.alloc(8)?);
    let region = Region {
        buffer,
        offset: 4,
        bytes: 8,
    };
    let error = toy.fill(&stream, region, 0).unwrap_err();
    assert!(matches!(error, Error::InvalidArgument { .. }));
    let message = "cannot use a range on toy: it lies outside its buffer";
    assert_eq!(error.to_string(), message);
    Ok(())
}
