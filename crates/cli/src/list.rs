//! `kestrel list` and `kestrel config`.

use kestrel_env::{Layout, tasks};
use kestrel_rl::host::{REGISTRY, builtin};
use kestrel_rl::{Agent, Error, Result, Settings};
use serde_json::{Value, json};

use crate::args::{Config, List, Listing};
use crate::envs::envs;
use crate::host::Host;
use crate::output::say;

pub(crate) fn list(arguments: &List) -> Result<()> {
    let (entries, columns) = match arguments.what {
        Listing::Algos => (algorithms()?, &["name", "actions", "about"][..]),
        Listing::Envs => {
            (environments()?, &["name", "action_space", "max_episode_steps", "about"][..])
        }
    };
    if arguments.json {
        return entries.iter().try_for_each(say);
    }
    let mut rows = vec![columns.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>()];
    rows.extend(entries.iter().map(|entry| columns.iter().map(|&key| text(&entry[key])).collect()));
    let width = |column: usize| rows.iter().map(|row| row[column].len() + 2).max().unwrap_or(0);
    rows.iter().try_for_each(|row| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        say(cells.collect::<String>().trim_end())
    })
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

fn algorithms() -> Result<Vec<Value>> {
    let entries = REGISTRY.iter().map(|entry| {
        Ok(json!({
            "name": entry.name,
            "actions": entry.actions.to_string(),
            "needs_cost": entry.needs_cost,
            "needs_data": entry.is_offline(),
            "needs_images": entry.needs().contrasts_images,
            "trains_teams": entry.needs_team(),
            "combines_with": entry.combines_with().iter().filter(|(_, does)| *does).map(|(name, _)| name).collect::<Vec<_>>(),
            "presets": Settings::new(entry.name)?.preset_names()?,
            "about": entry.about,
        }))
    });
    entries.collect()
}

fn environments() -> Result<Vec<Value>> {
    let entries = tasks::ALL.iter().map(|task| {
        let layout = Layout::new(task.make(1).spaces())?;
        let fitting = REGISTRY
            .iter()
            .filter(|entry| entry.fits(&layout) && (task.has_cost || !entry.needs_cost));
        Ok(json!({
            "name": task.name,
            "observation_space": layout.spaces().observation.to_string(),
            "action_space": layout.spaces().action.to_string(),
            "algos": fitting.map(|entry| entry.name).collect::<Vec<_>>(),
            "max_episode_steps": task.max_episode_steps,
            "about": task.about,
        }))
    });
    entries.collect()
}

pub(crate) fn config(Config { algo, env, steps, layers }: &Config, host: &dyn Host) -> Result<()> {
    let make = || match env {
        Some(name) => envs(name, host),
        None => Err(Error::Invalid("auto chooses by the environment; name one too".into())),
    };
    let (mut settings, _) = layers.settings(algo, env.as_deref(), make)?;
    steps.map(|steps| settings.set("steps", steps)).transpose()?;
    settings.follow_reward_units()?;
    // A name with a preset is known to be right, even where that environment is not installed.
    let is_known = |name: &&str| builtin(name).is_none() && settings.preset() == Some(name);
    let mut env = env.clone();
    if let Some(name) = env.as_deref().filter(|name| !is_known(name)) {
        let mut agent = Agent::new(settings, envs(name, host)?)?;
        (settings, env) = (agent.settings().clone(), agent.policy().env_name().map(str::to_owned));
    }
    say(settings.to_toml(env.as_deref()).trim_end())
}
