#!/bin/sh
echo fired
