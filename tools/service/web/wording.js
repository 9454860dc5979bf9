// Numbers, times and recorded text, as people read them.

const SHORT_ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const SIGNALS = `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD
  CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`.split(/\s+/);
const GROUPED = new Intl.NumberFormat("en-US");

// Escapes what could hide or reorder text, as the command does.
export function printable(text) {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0);
    const hex = (value, digits) => value.toString(16).padStart(digits, "0");
    const isByte = code < 0x80 || (code >= 0xdc80 && code < 0xdd00);
    if (isByte) return SHORT_ESCAPES[character] ?? `\\x${hex(code & 0xff, 2)}`;
    return code <= 0xffff ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
}

export function printableLines(text) {
  return text.split("\n").map(printable).join("\n");
}

export function number(value) {
  return GROUPED.format(value).replace("-", "−");
}

export function signed(value) {
  return (value > 0 ? "+" : "") + number(value);
}

export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function size(bytes) {
  for (const [unit, scale] of [["GB", 1e9], ["MB", 1e6], ["kB", 1e3]]) {
    if (bytes >= scale) return `${(bytes / scale).toFixed(1)} ${unit}`;
  }
  return count(bytes, "byte");
}

export function duration(seconds) {
  if (seconds >= 3600) return `${(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 120) return `${(seconds / 60).toFixed(1)} min`;
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(0)} ms` : `${(seconds * 1e6).toFixed(0)} µs`;
}

export function moment(seconds) {
  return new Date(seconds * 1000).toLocaleString("sv-SE");
}

export function exitStatus(code) {
  if (code == null) return "still running";
  if (code >= 0) return `exit ${code}`;
  return `killed by ${SIGNALS[-code - 1] ? `SIG${SIGNALS[-code - 1]}` : `signal ${-code}`}`;
}

export function commandLine(words) {
  const quote = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return printable(words.map(quote).join(" "));
}

export function baseName(path) {
  return path.replace(/\/+$/, "").split("/").pop();
}
