//! What must stay true of the project as a whole: its layers, what people read of it, and that a
//! night which an earlier release began goes on.

mod layers;
mod output;
mod upgrade;
