//! How the cost of a Nacos layer grows with its skills, on the r-nacos that `scripts/servers` starts.

use skillstack_core::{Layer, Package, SaveOptions, SkillStack};
use skillstack_nacos::{NacosClient, NacosRepository};
use skillstack_test_support::{Server, unique_name};

use crate::{
    Bench, Result,
    measure::Race,
    report::{TENTH, TIME_GROWTH},
};

pub fn run(bench: &Bench) -> Result {
    let runtime = bench.runtime;
    let all = runtime.block_on(bench.input.packages())?;
    let tenth: Vec<Package> = all.iter().step_by(10).cloned().collect();
    // All layers share one login, which would else outweigh a small group.
    let client = client_for(&Server::Nacos.url()).ok_or("the server's URL has no login")??;
    let open = |group: &str| -> Result<SkillStack> {
        let layer = Layer::new("team", NacosRepository::new(client.clone(), group)?);
        let builder = SkillStack::builder().add_layer(layer.writable(true).offline_copy(false));
        Ok(runtime.block_on(builder.open_once())?)
    };
    let publish = |packages: &[Package], group: &mut String| -> Result<_> {
        *group = unique_name("bench");
        Ok(runtime.block_on(open(group)?.layer("team")?.save(packages.to_vec(), &SaveOptions::default()))?)
    };

    let (mut large, mut small) = (String::new(), String::new());
    // Each round leaves a group behind, so a large input gets few.
    Race::new("Nacos: publish", || publish(&all, &mut large))
        .beside(TENTH, TIME_GROWTH, || publish(&tenth, &mut small))
        .run_rounds(bench, (3000 / all.len().max(1)).clamp(1, bench.rounds))?;
    Race::new("Nacos: open", || open(&large)).beside(TENTH, TIME_GROWTH, || open(&small)).run(bench)?;
    let (large, small) = (open(&large)?, open(&small)?);
    Race::new("Nacos: unchanged refresh", || Ok(runtime.block_on(large.refresh())?))
        .beside(TENTH, TIME_GROWTH, || Ok(runtime.block_on(small.refresh())?))
        .run(bench)
}

fn client_for(url: &str) -> Option<skillstack_core::Result<NacosClient>> {
    let (login, host) = url.strip_prefix("nacos://")?.split_once('@')?;
    let (user, password) = login.split_once(':')?;
    Some(NacosClient::new(&format!("http://{host}/nacos")).map(|client| client.with_login(user, password)))
}
