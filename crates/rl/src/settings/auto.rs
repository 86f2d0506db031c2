//! The choices of `auto`, as a layer of settings in a preset's place.

use serde_json::{Map, Value};

use super::{Settings, Task};
use crate::algo::{Data, Replay};
use crate::{Result, error::invalid};

/// Choices that would hide a wider setting, and so give way when somebody asks for that.
const NARROWER: [(&str, &str); 2] =
    [("critic_arch", "net_arch"), ("actor_learning_rate", "learning_rate")];

/// Beyond this, `n_steps` was surely meant as the length of a rollout.
const LONGEST_RETURN: usize = 30;

impl Settings {
    pub(crate) fn for_task(task: Task) -> Result<Self> {
        let mut settings = Self { task: Some(task), ..Self::new(task.algorithm())? };
        let choices = task.choices(&settings.run()?);
        choices.iter().try_for_each(|(key, value)| settings.inherit(key, value))?;
        Ok(settings)
    }

    /// What `auto` chooses under the other settings as they stand, apart from what somebody has asked for.
    /// The networks' shape stays as it is, since it may have come from a file of weights.
    #[doc(hidden)]
    pub fn auto_choices(&self) -> Result<Option<Map<String, Value>>> {
        let Some(task) = self.task else { return Ok(None) };
        let is_her_off = self.is_chosen("her") && self.values["her"] == false;
        let task = if is_her_off { task.without_goals() } else { task };
        let mut choices = Map::new();
        for (key, value) in task.choices(&self.run()?) {
            let value = if NARROWER.iter().any(|&(own, wider)| own == key && self.is_chosen(wider))
            {
                Value::Null
            } else if self.setting(key)?.is_live() {
                value
            } else {
                self.values[key].clone()
            };
            choices.extend((!self.is_chosen(key)).then(|| (key.into(), value)));
        }
        Ok(Some(choices))
    }

    /// Whoever sets `n_steps` for `auto` cannot know which of its two meanings applies.
    pub(crate) fn refuse_rollout_length(&self) -> Result<()> {
        let mut trainer = (self.entry.trainer)();
        self.configure(&mut *trainer)?;
        match trainer.data() {
            Data::Replay(&Replay { n_steps, .. }) if n_steps > LONGEST_RETURN => Err(invalid!(
                "n_steps is the length of an n-step return here, and not of PPO's rollout, and {n_steps} would \
                 spoil learning; leave it out, or name the algorithm instead of auto"
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn follow_auto(&mut self) -> Result<()> {
        self.auto_choices()?.map_or(Ok(()), |choices| self.inherit_all(&choices))
    }

    /// The choice of `auto` in one line, with the settings in which it leaves the algorithm's defaults.
    #[doc(hidden)]
    pub fn describe_auto(&self) -> Result<Option<String>> {
        let Some(choices) = self.auto_choices()? else { return Ok(None) };
        let mut line = format!("auto chose {}", self.algorithm());
        for (key, value) in &choices {
            let setting = self.setting(key)?;
            if setting.default != *value {
                line += &format!(" {key}={}", setting.to_toml(value).replace(['"', ' '], ""));
            }
        }
        line.extend(self.task.and_then(Task::advice));
        Ok(Some(line))
    }
}
