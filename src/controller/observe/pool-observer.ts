import { NODE_ANNOTATIONS, POOL_ANNOTATIONS } from '../../api/names.ts';
import type { Pool } from '../../api/pool.ts';
import { userDataOf } from '../../bootstrap/placeholders.ts';
import type { Blueprint, ResolvedImage, Target } from '../../clouds/driver.ts';
import { digest } from '../../model/digest.ts';
import { CloudError } from '../../model/errors.ts';
import { imageSourceOf, isCurrent, modelOf } from '../../model/model-hash.ts';
import type { Observation } from '../../model/observation.ts';
import { ownerText } from '../../model/owner.ts';
import { delay, type Problem, problemOf } from '../../model/problem.ts';
import { borrowersOf, lenderOf } from '../../plan/chain.ts';
import { freshMemory, type Memory, type Step, withoutSetbacks, withSetback } from '../../plan/memory.ts';
import type { BlueprintView, CloudView, Snapshot } from '../../plan/snapshot.ts';
import { type Account, openAccount } from './account.ts';
import { NodeSource } from './node-source.ts';
import { pollIntervalOf, ReadSchedule } from './read-schedule.ts';
import { secretValue, type Sources, targetOf } from './sources.ts';

/** What follows from the spec and annotations alone, worked out once for each edit. */
interface Wish {
  readonly version: string;
  readonly target: Target;
  readonly model: string;
  readonly imageSource: string;
}

/** Gathers one pool's snapshots, and holds what is kept between them. It writes nothing. */
export class PoolObserver {
  readonly nodes: NodeSource;
  readonly reads = new ReadSchedule();
  memory: Memory;
  account?: Account;
  /** What the latest snapshot's `changes` were worked out from. */
  blueprint?: Blueprint;
  readonly #sources: Sources;
  #wish: Wish;
  #observation?: Observation;
  #resolved?: { readonly wish: string; readonly image: ResolvedImage };
  #bootstrap?: { readonly secret: string; readonly digest: string };

  constructor(sources: Sources, pool: Pool, wake: () => void) {
    this.#sources = sources;
    this.#wish = this.#wishOf(pool, '');
    this.memory = freshMemory(pool.status, sources.clock.now());
    this.nodes = new NodeSource(sources, {
      owner: ownerText(this.target.owner),
      notify: (alarm) => {
        if (alarm) this.reads.alarm(sources.clock.now());
        wake();
      },
    });
  }

  get target(): Target {
    return this.#wish.target;
  }

  /** When there is next something to read. */
  get nextReadAt(): number {
    const { observe, resolveImage } = this.memory.setbacks;
    if (!this.account) return this.#sources.clock.now() + pollIntervalOf(false);
    if (observe) return observe.retryAt;
    const retryAt = resolveImage && resolveImage.retryAt > this.#sources.clock.now() ? resolveImage.retryAt : Infinity;
    return Math.min(this.reads.nextAt, retryAt);
  }

  /** Runs a cloud call. A failure becomes a setback, and the result undefined. */
  async attempt<T>(step: Step, call: () => Promise<T>): Promise<T | undefined> {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      this.memory = withSetback(this.memory, step, error, this.#sources.clock.now());
      return undefined;
    }
  }

  /** Call `nodes.connect` first. */
  async snapshot(pool: Pool): Promise<Snapshot> {
    const version = JSON.stringify([
      pool.metadata.generation,
      pool.metadata.deletionTimestamp,
      pool.metadata.annotations,
    ]);
    if (version !== this.#wish.version) {
      this.#wish = this.#wishOf(pool, version);
      this.#startAfresh();
    }
    const cloud = await this.#viewCloud(pool);
    const blueprint = await this.#viewBlueprint(pool, cloud);
    const neighbours = this.#sources.neighbours(pool.metadata.namespace);
    return {
      pool,
      owner: ownerText(this.target.owner),
      model: this.#wish.model,
      cloud,
      blueprint,
      nodes: this.nodes.view(cloud.observation?.machines),
      borrowers: borrowersOf(pool, neighbours),
      lender: lenderOf(pool, neighbours),
      memory: this.memory,
    };
  }

  close(): void {
    this.account?.driver.close();
    this.nodes.close();
  }

  #wishOf(pool: Pool, version: string): Wish {
    const { [POOL_ANNOTATIONS.restartedAt]: restartedAt, [POOL_ANNOTATIONS.takeOver]: takeOver } =
      pool.metadata.annotations;
    const target = targetOf(pool, this.#sources.settings.clusterID, takeOver?.trim());
    return {
      version,
      target,
      model: modelOf(pool.spec, restartedAt),
      imageSource: imageSourceOf(pool.spec, restartedAt),
    };
  }

  /** The user may have fixed something, and should not have to wait out a back-off. */
  #startAfresh(): void {
    const now = this.#sources.clock.now();
    // A write whose reply was lost stays in doubt, whatever has been edited since.
    const doubts = Object.entries(this.memory.setbacks).filter(([, { failure }]) => failure.kind === 'transient');
    const setbacks = Object.fromEntries(
      doubts.map(([step, setback]) => [step, { ...setback, count: 1, retryAt: now }]),
    );
    this.memory = { ...this.memory, setbacks };
    this.reads.invalidate(now);
  }

  async #viewCloud(pool: Pool): Promise<CloudView> {
    const account = await openAccount(this.#sources, pool, this.target, this.account);
    if (('driver' in account ? account : undefined) !== this.account) {
      this.account?.driver.close();
      this.account = this.#observation = this.#resolved = undefined;
      this.#startAfresh();
    }
    if (!('driver' in account)) return { problem: account };
    this.account = account;

    await this.#read(pool, account);
    const failure = this.memory.setbacks.observe?.failure;
    if (failure) return { problem: problemOf(failure) };
    if (!this.#observation) return { problem: delay('WaitingForCloud', 'The cloud has not been read yet.') };
    return {
      observation: this.#observation,
      traits: account.driver.traits(pool.spec),
      credentials: account.fingerprint,
    };
  }

  async #read(pool: Pool, { driver }: Account): Promise<void> {
    const { clock } = this.#sources;
    const terms =
      (this.memory.setbacks.observe?.retryAt ?? 0) <= clock.now() ? this.reads.take(clock.now()) : undefined;
    if (!terms) return;
    const stamps = this.nodes.stamped().flatMap(({ annotations }) => annotations[NODE_ANNOTATIONS.machineID] ?? []);
    const listed = [...(pool.status.machines ?? []), ...(pool.status.retiring ?? [])].map(({ id }) => id);
    const expected = [...new Set([...stamps, ...listed])];
    this.#observation = await this.attempt('observe', () => driver.observe(this.target, { ...terms, expected }));
    if (!this.#observation) return this.reads.retry(clock.now());

    this.reads.record(this.#observation.at, driver.pollIntervalMs(pollIntervalOf(pool.spec.spot)));
    this.memory = withoutSetbacks(this.memory, 'observe');
    for (const { write, failure } of this.#observation.failures) {
      this.memory = withSetback(this.memory, write, failure, clock.now());
    }
  }

  /** A moving image stays where status, or failing that the cloud, says that it was pinned. */
  async #resolveImage(pool: Pool, observation: Observation, { driver }: Account): Promise<ResolvedImage | undefined> {
    const { model, imageSource } = this.#wish;
    const wish = model + imageSource;
    if (this.#resolved?.wish === wish) return this.#resolved.image;
    if ((this.memory.setbacks.resolveImage?.retryAt ?? 0) > this.#sources.clock.now()) return undefined;
    const { applied } = observation;
    const readBack = applied && isCurrent(applied.model, model) ? applied.image : undefined;
    const pinned = pool.status.imageSource === imageSource ? pool.status.image : readBack;
    const image = await this.attempt('resolveImage', () => driver.resolveImage(this.target, pinned));
    if (!image) return undefined;
    this.#resolved = { wish, image };
    this.memory = withoutSetbacks(this.memory, 'resolveImage');
    return image;
  }

  async #viewBlueprint(pool: Pool, cloud: CloudView): Promise<BlueprintView> {
    const { account } = this;
    const unneeded: Problem = delay('WaitingForCloud', 'No machine can be made at present.');
    this.blueprint = undefined;
    if (!cloud.observation) return { problem: cloud.problem };
    if (!account || pool.metadata.deletionTimestamp) return { problem: unneeded };

    const { namespace, name } = pool.metadata;
    const secret = await secretValue(this.#sources, pool, 'bootstrap.secretRef', pool.spec.bootstrap.secretRef);
    if (secret.problem) return secret;
    const source = secret.digest + pool.spec.bootstrap.secretRef.key;
    if (this.#bootstrap?.secret !== source) {
      this.#bootstrap = { secret: source, digest: digest([namespace, name, digest(secret.value)]) };
      this.memory = withoutSetbacks(this.memory, 'applyModel', 'add');
    }
    const resolved = await this.#resolveImage(pool, cloud.observation, account);
    if (!resolved) {
      const failure = this.memory.setbacks.resolveImage?.failure;
      return { problem: failure ? problemOf(failure) : unneeded };
    }
    try {
      const { model, imageSource } = this.#wish;
      const blueprint = { ...this.target, ...resolved, model, userData: userDataOf(secret.value, name, pool.spec) };
      const changes = account.driver.changes(blueprint);
      this.blueprint = blueprint;
      return { changes, image: resolved.image, imageSource, bootstrap: this.#bootstrap.digest };
    } catch (error) {
      if (!(error instanceof CloudError)) throw error;
      return { problem: problemOf(error) };
    }
  }
}
