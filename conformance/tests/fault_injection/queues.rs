//! Streams that defer all work until something waits for it, as a GPU may.

use std::collections::VecDeque;

use tripod::Result;

pub enum Work {
    Run(Box<dyn FnOnce() -> Result<()> + Send>),
    WaitFor(Point),
}

/// The place in a stream after this many pieces of work.
#[derive(Clone, Copy)]
pub struct Point {
    stream: usize,
    done: usize,
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<Work>,
    done: usize,
}

#[derive(Default)]
pub struct Queues(Vec<Queue>);

impl Queues {
    pub fn add(&mut self) -> usize {
        self.0.push(Queue::default());
        self.0.len() - 1
    }

    pub fn pending(&mut self, stream: usize) -> &mut VecDeque<Work> {
        &mut self.0[stream].pending
    }

    pub fn end(&self, stream: usize) -> Point {
        let Queue { pending, done } = &self.0[stream];
        Point {
            stream,
            done: done + pending.len(),
        }
    }

    pub fn run_to(&mut self, point: Point) -> Result<()> {
        while self.0[point.stream].done < point.done {
            let queue = &mut self.0[point.stream];
            queue.done += 1;
            match queue.pending.pop_front().unwrap() {
                Work::Run(work) => work()?,
                Work::WaitFor(other) => self.run_to(other)?,
            }
        }
        Ok(())
    }
}
