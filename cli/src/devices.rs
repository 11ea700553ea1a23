//! `tripod devices`.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use tripod::{DeviceInfo, Options};
use tripod_doctor::Defect;

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, with each device's limits and capabilities
    #[arg(long)]
    json: bool,
}

/// A backend that has no device, or a device that does not open.
#[derive(Serialize)]
pub struct Unavailable {
    pub name: String,
    pub reason: String,
}

pub fn main(args: &Args, options: &Options) -> Result<()> {
    let (devices, unavailable) = list(options);
    if args.json {
        let devices: Vec<Value> = devices.iter().map(describe).collect();
        return console::json(&json!({ "devices": devices, "unavailable": unavailable }));
    }
    let mut rows = Vec::new();
    for info in devices {
        let defects = Defect::all_of(&info);
        rows.push(vec![info.name, info.kind.to_string(), info.description]);
        for defect in defects {
            rows.push(vec![String::new(), "defect".into(), defect.message]);
        }
    }
    console::table(&rows)?;
    unavailable
        .iter()
        .try_for_each(|it| console::line(&it.reason))
}

/// Every device, and the reason for each backend that has no device.
pub fn list(options: &Options) -> (Vec<DeviceInfo>, Vec<Unavailable>) {
    let (mut devices, mut unavailable) = (Vec::new(), Vec::new());
    for listed in options.devices() {
        match listed.devices {
            Ok(found) => devices.extend(found),
            Err(error) => unavailable.push(Unavailable {
                name: listed.backend,
                reason: error.to_string(),
            }),
        }
    }
    (devices, unavailable)
}

fn describe(info: &DeviceInfo) -> Value {
    let (limits, capabilities) = (&info.limits, &info.capabilities);
    let shapes = info.cooperative_matrices.iter().map(|it| {
        json!({
            "size": it.size,
            "input": it.input.to_string(),
            "accumulator": it.accumulator.to_string(),
            "accelerated": it.accelerated,
        })
    });
    json!({
        "name": info.name,
        "kind": info.kind.to_string(),
        "description": info.description,
        "defects": Defect::all_of(info),
        "capabilities": {
            "asynchronous": capabilities.asynchronous,
            "concurrent_streams": capabilities.concurrent_streams,
            "device_timing": capabilities.device_timing,
            "host_memory": capabilities.host_memory,
            "checked_indexes": capabilities.checked_indexes,
            "non_finite_floats": capabilities.non_finite_floats,
            "finds_bugs": capabilities.finds_bugs,
            "f16": capabilities.f16,
            "f32_atomics": capabilities.f32_atomics,
            "subgroups": capabilities.subgroups,
            "f64": capabilities.f64,
            "i64": capabilities.i64,
            "i64_atomics": capabilities.i64_atomics,
            "i16": capabilities.i16,
            "cooperative_matrix": capabilities.cooperative_matrix,
            "tf32": capabilities.tf32,
        },
        "cooperative_matrices": Vec::from_iter(shapes),
        "limits": {
            "buffer_bytes": limits.buffer_bytes,
            "storage_binding_bytes": limits.storage_binding_bytes,
            "uniform_binding_bytes": limits.uniform_binding_bytes,
            "immediate_bytes": limits.immediate_bytes,
            "storage_bindings": limits.storage_bindings,
            "uniform_bindings": limits.uniform_bindings,
            "bindings": limits.bindings,
            "bind_groups": limits.bind_groups,
            "workgroup_size": limits.workgroup_size,
            "workgroup_invocations": limits.workgroup_invocations,
            "workgroup_bytes": limits.workgroup_bytes,
            "workgroups": limits.workgroups,
            "launch_cost": limits.launch_cost,
            "registers": limits.registers,
            "multiprocessors": limits.multiprocessors,
        },
    })
}

#[cfg(test)]
mod tests {
    /// No device of the tests has a defect, so the release's listing of JSON fields lacks these.
    #[test]
    fn a_defect_keeps_its_released_fields() {
        let mut info = tripod::DeviceInfo::new("old", "a driver", tripod::DeviceKind::Software);
        info.defects.push(tripod::Defect::LongLoopsEndEarly);
        let defect = &super::describe(&info)["defects"][0];
        assert_eq!(defect["name"], "long_loops_end_early");
        assert_eq!(defect["message"], info.defects[0].to_string());
    }
}
