//! ndarray arrays in and out. A buffer holds an array's elements in row-major order, whatever the
//! array's own strides are.

use std::borrow::Cow;

use ndarray::{Array, ArrayRef, Dimension, IntoDimension};

use crate::{Buffer, Element, Result, Stream, View, ViewMut};

impl Stream {
    /// A new buffer that holds an array's elements in row-major order. Any strides are fine.
    ///
    /// ```
    /// # let stream = tripod::open("cpu")?.stream()?;
    /// use tripod::ndarray::array;
    ///
    /// let buffer = stream.upload_array(&array![[1, 2, 3], [4, 5, 6]].t())?;
    /// assert_eq!(stream.download_array(&buffer, (3, 2))?, array![[1, 4], [2, 5], [3, 6]]);
    /// # Ok::<(), tripod::Error>(())
    /// ```
    pub fn upload_array<T: Element, D: Dimension>(
        &self,
        array: &ArrayRef<T, D>,
    ) -> Result<Buffer<T>> {
        let mut buffer = self.device().alloc(array.len())?;
        self.write_array(&mut buffer, array)?;
        Ok(buffer)
    }

    /// Queues a copy of an array's elements, in row-major order, into a buffer of as many.
    pub fn write_array<'a, T: Element, D: Dimension>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        array: &ArrayRef<T, D>,
    ) -> Result<()> {
        let to = to.into();
        self.check_lengths("write to a buffer", array.len(), to.len())?;
        let elements = match array.as_slice() {
            Some(slice) => Cow::Borrowed(slice),
            None => {
                let mut gathered = self.device().host_vec(array.len())?;
                array.iter().for_each(|&element| gathered.push(element));
                Cow::Owned(gathered)
            }
        };
        self.write(to, &elements)
    }

    /// Waits for the work queued so far, and returns a buffer's contents as a row-major array.
    pub fn download_array<'a, T: Element, S: IntoDimension>(
        &self,
        from: impl Into<View<'a, T>>,
        shape: S,
    ) -> Result<Array<T, S::Dim>> {
        let (from, shape) = (from.into(), shape.into_dimension());
        Array::from_shape_vec(shape.clone(), self.download(from)?).map_err(|_| {
            let problem = format!(
                "its {} elements do not make the shape {shape:?}",
                from.len()
            );
            self.device().invalid("read a buffer", problem)
        })
    }

    /// Waits for the work queued so far, and copies a buffer into an array with any strides.
    pub fn read_array<'a, T: Element, D: Dimension>(
        &self,
        from: impl Into<View<'a, T>>,
        array: &mut ArrayRef<T, D>,
    ) -> Result<()> {
        if let Some(slice) = array.as_slice_mut() {
            return self.read(from, slice);
        }
        array.assign(&self.download_array(from, array.raw_dim())?);
        Ok(())
    }
}
