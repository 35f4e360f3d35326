import { hash } from "node:crypto";

export const digest = (text: string, length: number) => hash("sha256", text).slice(0, length);
