// One call as one statement, and its columns as JavaScript values.
"use strict";

const { snakeCase } = require("./arguments.js");

/** @import { Connection } from "../index.js" */
/** @import { Fields } from "./arguments.js" */
/** @import { Call } from "./calls.js" */

const JSON_PARAMETERS = new Set(["lines", "context", "orders"]);

/** By type OID @type {Record<number, (text: string) => unknown>} */
const PARSERS = {
  16: (text) => text === "t",
  20: BigInt,
  23: Number,
  701: Number,
  1184: (text) => new Date(text),
  3802: JSON.parse,
};

/** Takes the place of the application's own parsers, which may round a bigint. */
const types = { getTypeParser: (/** @type {number} */ oid) => PARSERS[oid] ?? String };

/** @param {string} name */
const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/**
 * Passes only the arguments that were given, by name, so an older server is asked for nothing new.
 * @param {string} name
 * @param {Call<any>} call
 * @param {Fields} fields  whose names come from the table of calls, never from the caller
 * @returns {(connection: Connection) => Promise<any>}
 */
function statement(name, call, fields) {
  const names = Object.keys(fields);
  const list = names.map((parameter, i) => `${parameter} => $${i + 1}`).join(", ");
  const text = `SELECT ${call.columns ?? "*"} FROM stock.${snakeCase(name)}(${list})`;
  const values = names.map((each) => (JSON_PARAMETERS.has(each) ? JSON.stringify(fields[each]) : fields[each]));

  return async (connection) => {
    /** @type {{ rows: unknown[][], fields: { name: string }[] }} */
    const result = await connection.query({ text, values, types, rowMode: "array" });
    if (call.gives === "value") return result.rows[0][0];

    const columns = result.fields.map((field) => camelCase(field.name));
    const rows = result.rows.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
    return call.gives === "rows" ? rows : rows[0];
  };
}

module.exports = { statement, types };
