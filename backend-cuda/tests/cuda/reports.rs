//! Failures that users of other libraries have reported, and that Tripod exists to end.

use tripod_cuda_sim::testing::simulate;

use crate::{assert_says, compute, on};

fn has_loaded(library: &str) -> bool {
    std::fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains(library)
}

#[test]
fn detectron2_on_the_cpu_never_reaches_for_a_cuda_stream() {
    simulate(&[("TRIPOD_SIM_FAIL", "cuInit=crash")], || {
        compute(&tripod::open("cpu").unwrap()).unwrap();
        compute(&tripod::open("cpu,cuda").unwrap()).unwrap();
        assert!(!has_loaded("libcuda"));
    });
}

#[test]
fn dlib_and_faster_rcnn_meet_no_invalid_device_function_on_kepler() {
    for gpu in ["k520", "gt730", "k80"] {
        on(gpu, |device, _| compute(device).unwrap());
    }
}

#[test]
fn tsne_cuda_on_a_quadro_m_runs_and_error_209_is_no_core_dump() {
    on("quadro-m", |device, _| compute(device).unwrap());
    let failure = ("TRIPOD_SIM_FAIL", "cuModuleLoadDataEx=209@2");
    simulate(&[("TRIPOD_SIM_GPUS", "quadro-m"), failure], || {
        let device = tripod::open("cuda").unwrap();
        assert_says(compute(&device).unwrap_err(), &["error 209"]);
        compute(&device).unwrap();
    });
}

#[test]
fn a_renderer_needs_no_nvrtc_builtins_nor_any_toolkit_library() {
    on("h100", |device, _| {
        compute(device).unwrap();
        assert!(has_loaded("libcuda.so"));
        assert!(
            !["libnvrtc", "libcudart", "libcudnn"]
                .into_iter()
                .any(has_loaded)
        );
    });
}
