//! Device names, preference lists and options.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tripod::backend::{self, Backend};
use tripod::{DeviceInfo, Error, Execution, InstructionSet, Kernel, Options, Result};

tripod::kernels! {
    mod integers = ["tests/kernels/scale_settings.wgsl", "tests/kernels/scale.wgsl"] {
        alias T = i32;
        override FACTOR = -3;
    };
}

/// An outside backend that has no device, and counts how often it was asked.
#[derive(Clone, Default)]
struct Unplugged(Arc<AtomicUsize>);

impl Backend for Unplugged {
    fn name(&self) -> &str {
        "card"
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        self.open(None).map(|_| Vec::new())
    }

    fn open(&self, _: Option<&str>) -> Result<Arc<dyn backend::Device>> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Err(Error::Unavailable {
            device: "card".into(),
            reason: "it is unplugged".into(),
        })
    }
}

#[test]
fn case_and_spaces_do_not_matter() {
    for name in ["cpu", " CPU ", "Cpu : 0", "cpu,", "cpu\r\n"] {
        assert_eq!(tripod::open(name).unwrap().name(), "cpu");
    }
    assert_eq!(Options::new().devices_of(" CPU").unwrap()[0].name, "cpu");
}

#[test]
fn an_unknown_name_or_index_lists_what_there_is() {
    for name in [
        "gpu",
        "",
        ",",
        "cpu,wgup",
        "cpu:1",
        "cpu:",
        "cpu:-1",
        "cpu:99999999999999999999",
    ] {
        let error = tripod::open(name).unwrap_err();
        assert!(
            matches!(error, Error::UnknownDevice { .. }),
            "{name}: {error}"
        );
        assert!(error.to_string().contains("; available: cpu"), "{error}");
    }
}

#[test]
fn a_list_tells_what_it_passed_over_and_probes_nothing_after() {
    let card = Unplugged::default();
    let options = Options::new().backend(card.clone());

    assert!(options.open("cpu, card").unwrap().passed_over().is_empty());
    assert_eq!(card.0.load(Ordering::Relaxed), 0);

    let device = options.open("card, cpu").unwrap();
    assert_eq!(device.name(), "cpu");
    assert_eq!(
        device.passed_over()[0].to_string(),
        "card is unavailable: it is unplugged"
    );
}

#[test]
fn nothing_falls_back_unasked() {
    let options = Options::new().backend(Unplugged::default());
    assert_eq!(
        options.open("card").unwrap_err().to_string(),
        "card is unavailable: it is unplugged"
    );
    assert_eq!(
        options.open("card:0,card:1").unwrap_err().to_string(),
        "no device in `card:0,card:1` could be opened:\n  \
         - card is unavailable: it is unplugged\n  - card is unavailable: it is unplugged"
    );
}

#[test]
fn threads_and_the_instruction_set_can_be_chosen() {
    for set in InstructionSet::available() {
        let options = Options::new().threads(3);
        let by_option = options.clone().instruction_set(set).open("cpu").unwrap();
        for device in [by_option, options.open(&format!("cpu:{set}")).unwrap()] {
            assert!(
                device
                    .info()
                    .description
                    .ends_with(&format!("{set}, 3 threads")),
                "{device}"
            );
        }
    }
    assert_eq!(
        Options::new()
            .threads(0)
            .open("cpu")
            .unwrap_err()
            .to_string(),
        "cpu is unavailable: the thread count must be from 1 to 4096, not 0"
    );
}

#[test]
fn the_checking_device_runs_a_built_kernel_too() -> Result<()> {
    let stream = tripod::open("cpu:check")?.stream()?;
    let mut buffer = stream.upload(&[1, 2, 3])?;
    stream.launch(integers::scale(&mut buffer).over(3))?;
    assert_eq!(stream.download(&buffer)?, [-3, -6, -9]);
    Ok(())
}

#[test]
fn any_number_of_threads_runs_each_workgroup_once() -> Result<()> {
    let values: Vec<i32> = (0..1_000_003).collect();
    let from_source = Kernel::from_wgsl(integers::scale::kernel())?;
    for threads in [1, 2, 7] {
        let device = Options::new().threads(threads).open("cpu")?;
        assert_eq!(device.load(integers::scale::kernel())?, Execution::Native);
        assert_eq!(device.load(&from_source)?, Execution::Native);
        let stream = device.stream()?;
        let mut buffer = stream.upload(&values)?;
        stream.launch(integers::scale(&mut buffer).over(values.len()))?;
        stream.launch(
            integers::scale(&mut buffer)
                .with_kernel(&from_source)
                .over(values.len()),
        )?;
        assert!(
            stream
                .download(&buffer)?
                .into_iter()
                .eq(values.iter().map(|value| value * 9))
        );
    }
    Ok(())
}
