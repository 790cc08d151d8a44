import { type Command, Option } from 'commander';

/** An option that can also be set as WORKERPOOL_<FLAG>. */
export function flag(usage: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(usage, description);
  option.env(`WORKERPOOL_${option.name().toUpperCase().replaceAll('-', '_')}`);
  return parse ? option.argParser(parse) : option;
}

export function addAll(command: Command, options: readonly Option[]): Command {
  for (const option of options) command.addOption(option);
  return command;
}
