// Checks a call's arguments, and copies them under their SQL names into values that JSON can hold.
// Only what pg or JSON would quietly change is checked here: ranges and lengths are left to the server.
"use strict";

const { malformed } = require("./errors.js");

/** @typedef {(value: any, name: string) => unknown} Kind  Returns what is sent, or throws. */
/** @typedef {Record<string, any>} Fields  Arguments by their SQL names */

/** @param {string} name */
const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** @param {string} what @param {(value: any) => boolean} fits @returns {Kind} */
const kind = (what, fits) => (value, name) => {
  if (!fits(value)) throw malformed(`${name} must be ${what}`);
  return value;
};

/** @param {unknown} value */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const text = kind("a string without NUL", (value) => typeof value === "string" && !value.includes("\0"));
const flag = kind("true or false", (value) => typeof value === "boolean");
const number = kind("a finite number", Number.isFinite);
const numberOrText = kind(
  "a finite number or a string",
  (value) => typeof value === "string" || Number.isFinite(value),
);

/** @type {Kind} */
function time(value, name) {
  if (typeof value === "string") return value;
  if (value instanceof Date && !isNaN(+value)) return value.toISOString();
  throw malformed(`${name} must be a valid Date or a string`);
}

/** In digits, which JSON can carry and the server reads faster than a number. @type {Kind} */
function whole(value, name) {
  if (Number.isSafeInteger(value) || typeof value === "bigint") return `${value}`;
  if (typeof value === "string" && /^\d+$/.test(value)) return value;
  throw malformed(`${name} must be a safe integer, a bigint or a string of digits`);
}

/** @param {Kind} element @returns {Kind} */
const listOf = (element) => (value, name) => {
  if (!Array.isArray(value)) throw malformed(`${name} must be an array`);
  return [...value].map((each) => element(each, `each of ${name}`));
};

/**
 * A missing variable must not sell one unit or reach the wrong shop, so `quantity` and `shop`
 * may be left out, but not be null or undefined.  Nor is a misspelt name passed over.
 * @param {Record<string, Kind>} kinds
 * @param {readonly string[]} required
 * @returns {(value: any, name: string) => Fields}
 */
function record(kinds, required) {
  const known = new Map(
    Object.entries(kinds).map(([name, check]) => [
      name,
      { check, sqlName: snakeCase(name), nullable: name !== "quantity" && name !== "shop" },
    ]),
  );
  const needed = required.map((name) => ({ name, sqlName: snakeCase(name) }));

  return (given, owner) => {
    if (!isObject(given)) throw malformed(`${owner} must be an object`);
    /** @type {Fields} */
    const fields = {};
    for (const name in given) {
      const field = known.get(name);
      const value = given[name];
      if (field === undefined) throw malformed(`${name} is not known in ${owner}`);
      if (!field.nullable || (value !== undefined && value !== null)) fields[field.sqlName] = field.check(value, name);
    }
    for (const { name, sqlName } of needed) {
      if (fields[sqlName] === undefined) throw malformed(`${name} is missing from ${owner}`);
    }
    return fields;
  };
}

module.exports = { flag, listOf, number, numberOrText, record, snakeCase, text, time, whole };
