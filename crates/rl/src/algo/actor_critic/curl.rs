//! Contrastive unsupervised representations (Srinivas et al., 2020, arXiv:2004.04136).
//!
//! SAC on random crops, whose encoder f also learns to tell which crops are of the same image.
//! l_ij = f(x_i) W f_target(x+_j), where x and x+ are two crops of s
//! L = mean_i (ln sum_j exp l_ij - l_ii)

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Block, NonFinite, Optimizer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Sac, sac};
use crate::algo::{Actions, Algorithm, CropSize, Data, Needs, Unused, Update, extends, presets};
use crate::model::{Architecture, DiscreteForm, Interface, Model};
use crate::state::{State, Visitor};

/// The settings of CURL, which include [`Sac`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "CURL")]
pub struct Curl {
    /// The side of the random square crop of each image. Auto keeps 84% of each side.
    #[schemars(range(min = 3), extend("null" = "auto", "fixed" = "by the weights"))]
    pub crop_size: Option<usize>,
    /// The learning rate of the contrastive loss. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub contrastive_learning_rate: Option<f64>,
    #[serde(flatten)]
    base: Sac,
}

extends!(Curl, Sac);

impl Default for Curl {
    fn default() -> Self {
        let mut base = Sac { discrete_form: DiscreteForm::Gumbel, ..Sac::default() };
        (base.run.encoding.layer_norm, base.off_policy.replay.batch_size) = (true, 128);
        Self { crop_size: None, contrastive_learning_rate: None, base }
    }
}

pub struct Learner {
    sac: sac::Learner,
    /// W
    bilinear: Block,
    optimizer: Optimizer,
}

impl Algorithm for Curl {
    const NAME: &str = "curl";
    const ABOUT: &str = "SAC from pixels, whose encoder also learns to match two crops of an image";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("pixels", "curl");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        self.base.data()
    }

    fn needs(&self) -> Needs {
        let crop = Some(self.crop_size.map_or(CropSize::Share(0.84), CropSize::Pixels));
        Needs { contrasts_images: true, crop, ..self.base.needs() }
    }

    fn architecture(&self, layout: &Layout) -> Result<Option<Architecture>, String> {
        self.base.architecture(layout)
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let encoder = interface.encoder();
        let width = encoder.width() - encoder.shape.vector(interface.layout()).width();
        let (bilinear, bound) =
            (Block::filled("bilinear", width, width, 0.0), (width as f64).recip());
        bilinear.update(|_, _, values| values.fill_with(|| rng.uniform(-bound, bound) as f32));
        let optimizer =
            self.base.off_policy.optimization.optimizer(encoder.blocks().chain([&bilinear]));
        let (model, sac) = self.base.build(interface, rng);
        (model, Learner { sac, bilinear, optimizer })
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        self.base.learn(&mut learner.sac, &mut update)?;

        let Update { experience, tape, log, clock, .. } = update;
        let (batch, tape) = (experience.latest(), tape.cleared());
        let [anchors, positives] = batch.two_crops(learner.sac.target_encoder(), tape);
        let logits =
            anchors.dot_rows(positives.detach().dot_rows(tape.parameter(&learner.bilinear)));
        let own = tape.constant_with(logits.shape()[0], 1, |out| {
            (0..).zip(out).for_each(|(i, out)| *out = i as f32)
        });
        let loss = -logits.log_softmax().pick(own).mean();
        let optimization = &self.base.off_policy.optimization;
        let rate = optimization.rate(self.contrastive_learning_rate, &clock);
        log.stepped(
            "train/contrastive_",
            learner
                .optimizer
                .minimize(loss, rate, optimization.clip())
                .map_err(NonFinite::of("contrastive "))?,
        );
        if log.is_detailed() {
            // The same image may have been drawn twice, and is then its own match twice.
            let best = logits.argmax().values();
            let hits = (0..)
                .zip(&*best)
                .filter(|&(row, &best)| batch.have_same_images(row, best as usize));
            log.add("train/contrastive_accuracy", hits.count() as f64 / best.len() as f64);
        }

        self.base.update_targets(&learner.sac, &clock);
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        Sac::weights_replaced(&mut learner.sac);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let mut unused = self.base.unused(action);
        unused
            .retain(|&(key, _)| key != "learning_rate" || self.contrastive_learning_rate.is_some());
        unused
    }

    fn check(&self, action: &ActionLayout) -> Result<(), String> {
        self.base.check(action)
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.sac.visit(visitor);
        self.bilinear.visit(visitor);
        visitor.part("contrastive_optimizer", &mut self.optimizer);
    }
}
