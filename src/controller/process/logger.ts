import { destination, pino, stdTimeFunctions } from 'pino';
import type { Log } from '../../model/log.ts';
import type { LogLevel } from './config.ts';

/** One JSON object a line on standard output, written at once so that an abrupt exit loses nothing. */
export function createLog(level: LogLevel): Log {
  return pino(
    { level, base: undefined, timestamp: stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    destination({ fd: 1, sync: true }),
  );
}
