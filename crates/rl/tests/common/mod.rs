use kestrel_rl::{Agent, Envs, Settings};

/// An agent with settings such as `"gamma=0.9 net_arch=8,8"`.
pub fn agent(algorithm: &str, envs: impl Into<Envs>, pairs: &str) -> Agent {
    let mut settings = Settings::new(algorithm).unwrap();
    for (key, value) in pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        settings.set(key, value).unwrap();
    }
    Agent::new(settings, envs).unwrap()
}
