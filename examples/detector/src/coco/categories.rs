//! The categories of the COCO data set itself.

use super::{Category, Id};

/// By id, from 1. The ten that are empty were never labelled.
const NAMES: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,\
    fire hydrant,,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,\
    cow,elephant,bear,zebra,giraffe,,backpack,umbrella,,,\
    handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,\
    skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,knife,spoon,\
    bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,\
    cake,chair,couch,potted plant,bed,,dining table,,,toilet,\
    ,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,\
    sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";

pub fn categories() -> Vec<Category> {
    let category = |(id, name): (_, &str)| match name {
        "" => Category::unnamed(Id::Number(id)),
        _ => Category {
            id: Id::Number(id),
            name: name.into(),
        },
    };
    (1..).zip(NAMES.split(',')).map(category).collect()
}
