//! What wgpu does not ask a Vulkan driver.
#![allow(unsafe_code)]

/// Whether the driver lists shapes of cooperative matrix but lacks the feature, as lavapipe does with
/// vectors of 128 bits. wgpu goes by the list, and then panics when the device does not open.
#[cfg(any(
    windows,
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd"
))]
pub(crate) fn refuses_cooperative_matrices(adapter: &wgpu::Adapter) -> bool {
    use ash::vk;

    // SAFETY: the adapter is only read.
    let Some(adapter) = (unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }) else {
        return false;
    };
    let instance = adapter.shared_instance();
    let capabilities = adapter.physical_device_capabilities();
    if instance.instance_api_version() < vk::API_VERSION_1_1
        || !capabilities.supports_extension(ash::khr::cooperative_matrix::NAME)
    {
        return true;
    }
    let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
    let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut matrices);
    let (instance, device) = (instance.raw_instance(), adapter.raw_physical_device());
    // SAFETY: the device is this instance's, which has the function, and it knows the chained struct.
    unsafe { instance.get_physical_device_features2(device, &mut all) };
    matrices.cooperative_matrix == vk::FALSE
}

#[cfg(not(any(
    windows,
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd"
)))]
pub(crate) fn refuses_cooperative_matrices(_: &wgpu::Adapter) -> bool {
    false
}
