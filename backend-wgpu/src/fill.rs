//! Fills buffers on the device. wgpu can only clear to zero, so any other word takes a kernel.

use std::sync::OnceLock;

use tripod_core::backend::{RawArgument, Region};
use tripod_core::{Kernel, Result};

use crate::pipeline::Pipeline;
use crate::queue::Queue;

/// What one launch fills. Its binding and its grid are within the limits of every device.
pub(crate) const MAX_LAUNCH_BYTES: u64 = 16 << 20;

/// A fill starts at any word, but a binding only at a multiple of this.
const BINDING_ALIGNMENT: u64 = 256;

const SOURCE: &str = "
    struct Fill { first: u32, word: u32 }
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @group(0) @binding(1) var<uniform> fill: Fill;
    @compute @workgroup_size(128) fn fill_words(@builtin(global_invocation_id) id: vec3u) {
        let at = fill.first + id.x;
        if at < arrayLength(&words) { words[at] = fill.word; }
    }";

/// Holds the kernel, from the first fill that needs it.
#[derive(Default)]
pub(crate) struct Filler(OnceLock<Pipeline>);

impl Filler {
    pub(crate) fn fill(&self, queue: &Queue, to: Region<'_>, word: u32) -> Result<()> {
        if word == 0 {
            let buffer = to.buffer.get()?;
            return queue.encode(|encoder| encoder.clear_buffer(buffer, to.offset, Some(to.bytes)));
        }
        let pipeline = self.pipeline(queue)?;
        let end = to.offset + to.bytes;
        for start in (to.offset..end).step_by(MAX_LAUNCH_BYTES as usize) {
            let (skipped, bytes) = (start % BINDING_ALIGNMENT, MAX_LAUNCH_BYTES.min(end - start));
            let words = RawArgument::Buffer(Region {
                buffer: to.buffer,
                offset: start - skipped,
                bytes: skipped + bytes,
            });
            let fill = [skipped as u32 / 4, word].map(u32::to_ne_bytes);
            let arguments = [words, RawArgument::Value(fill.as_flattened())];
            let groups = (bytes / 4).div_ceil(pipeline.workgroup_invocations) as u32;
            queue.launch(pipeline, &arguments, [groups, 1, 1], None)?;
        }
        Ok(())
    }

    fn pipeline(&self, queue: &Queue) -> Result<&Pipeline> {
        if let Some(pipeline) = self.0.get() {
            return Ok(pipeline);
        }
        let pipeline = Pipeline::new(&queue.gpu, &Kernel::from_wgsl(SOURCE)?)?;
        Ok(self.0.get_or_init(|| pipeline))
    }
}
