import { createProgram } from "../../cli/program.ts";
import { markdownTable } from "./formats.ts";

export const commandsTable = () =>
  markdownTable(
    ["Command", "Use it to"],
    createProgram().commands.map((command) => [`\`${command.name()}\``, command.summary() || command.description()]),
  );
