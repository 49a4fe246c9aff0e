\echo Use "ALTER EXTENSION stock UPDATE" to load this file. \quit
