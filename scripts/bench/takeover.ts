import { setTimeout as delay } from 'node:timers/promises';
import { poolsOf } from './pools.ts';
import { until, withRig } from './rig.ts';
import { atMost, progress, type Row, spread } from './table.ts';

const CASES = [
  { signal: 'SIGKILL', samples: 3, limit: 20 },
  { signal: 'SIGTERM', samples: 5, limit: 3 },
] as const;

/** From the signal until the standby's first cloud write, for a pool that is scaled once the leader has exited. */
export function takeover(): Promise<Row[]> {
  return withRig({}, async (rig) => {
    const pools = poolsOf(3, 3, 1);
    const spare = [...pools];
    let leader = await rig.startController('--leader-elect=true');
    await rig.create(pools);
    const rows: Row[] = [];
    for (const { signal, samples, limit } of CASES) {
      progress(`Ending the leader with ${signal}, ${samples} times`);
      const seconds = [];
      while (seconds.length < samples) {
        const standby = await rig.startController('--leader-elect=true');
        await until('a standby', () => standby.log.includes('Standing by'));
        await rig.ready(pools);
        // Any moment between two renewals of the lease.
        await delay(Math.random() * 2000);
        const [pool] = spare.splice((seconds.length * 3) % spare.length, 1);
        if (!pool) throw new Error('There are more samples than pools');
        const { program } = leader;
        const ms = await rig.timeToWrite(pool, () => program.stop(signal).then(() => rig.scale(pool, 2)));
        if (!standby.program.running()) throw standby.program.failure('exited');
        seconds.push(ms / 1000);
        leader = standby;
      }
      rows.push(atMost(`Takeover after ${signal}, slowest`, Math.max(...seconds), limit, ' s', spread(seconds, ' s')));
    }
    return rows;
  });
}
