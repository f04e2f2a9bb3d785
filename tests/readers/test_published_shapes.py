"""Invented values in the shapes that agencies, stations and instruments publish."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import nodecast as nc

DAYS = pd.date_range("2021-03-10", periods=12)


def table(header, row, *axes, above="", below=""):
    """A row for each combination of the axes. `row` also gets a number that keeps changing."""
    rows = [row(*keys, 11 + 7 * number % 53) for number, keys in enumerate(product(*axes))]
    return above + "\n".join([header, *rows]) + "\n" + below


def numbers(seed, count, separator=","):
    return separator.join(map(str, np.random.default_rng(seed).integers(10, 99, count)))


MMWR_WEEKS = [(2014, week) for week in range(49, 54)] + [(2015, week) for week in range(1, 6)]
ISO_WEEKS = [f"2020-{week}" for week in range(49, 54)] + [f"2021-0{week}" for week in range(1, 6)]
SETTINGS = "".join(f"Setting {number},{number}\n" for number in range(150))

# Each with its nodes, its variables, its first and last time, and its step.
SHAPES = {
    "influenza-like illness by state": (
        table(
            "REGION TYPE,REGION,YEAR,WEEK,% WEIGHTED ILI,AGE 0-4,ILITOTAL,NUM. OF PROVIDERS",
            lambda week, state, n: f"States,{state},{week[0]},{week[1]},X,X,{'X' if state == 'Cedra' else n},{n + 3}",
            MMWR_WEEKS,
            ["Aland", "Borea", "Cedra"],
            above="PERCENTAGE OF VISITS FOR INFLUENZA-LIKE-ILLNESS, BY STATE\n",
        ),
        "Aland Borea Cedra; ILITOTAL|NUM. OF PROVIDERS; 2014-12-06 to 2015-02-07, a step of 1 week",
    ),
    "weekly deaths with a start and an end": (
        table(
            "Data As Of,Start Date,End Date,Group,Year,MMWR Week,State,Deaths,Footnote",
            lambda state, end, n: (
                f"09/27/2023,{end - pd.Timedelta(days=6):%m/%d/%Y},{end:%m/%d/%Y},By Week,2021,{end.week},{state},"
                + (",One or more cells are suppressed" if n < 15 else f"{n},")
            ),
            ["Aland", "Borea"],
            pd.date_range("2021-01-09", periods=9, freq="7D"),
        ),
        "Aland Borea; Deaths; 2021-01-09 to 2021-03-06, a step of 1 week",
    ),
    "counties that share a name": (
        table(
            "date,county,state,fips,cases,deaths",
            lambda day, place, n: f"{day:%F},{place},{n},0",
            DAYS,
            ["Lake,Aland,01001", "Lake,Borea,02001", "Unknown,Aland,", "Unknown,Borea,"],
        ),
        "Aland/Lake Aland/Unknown Borea/Lake Borea/Unknown; cases|deaths; 2021-03-10 to 2021-03-21, a step of 1 day",
    ),
    "daily cases with the date four times over": (
        table(
            "dateRep,day,month,year,cases,deaths,countriesAndTerritories,geoId,popData2020,continentExp",
            lambda place, day, n: f"{day:%d/%m/%Y},{day.day},{day.month},{day.year},{n},{n % 4},{place},Africa",
            ["Aland,AL,91000", "Namibia,NA,250000"],
            DAYS[::-1],
        ),
        "Aland Namibia; cases|deaths; 2021-03-10 to 2021-03-21, a step of 1 day",
    ),
    "indicators with several measures": (
        table(
            "country,country_code,population,indicator,weekly_count,year_week,rate_14_day,source",
            lambda place, kind, week, n: f"{place},{kind},{n},{week},{n / 8},A lab",
            ["Aland,ALA,91000", "Borea,BOR,250000"],
            ["cases", "deaths"],
            ISO_WEEKS,
        ),
        "Aland Borea; cases weekly_count|cases rate_14_day|deaths weekly_count|deaths rate_14_day; "
        "2020-11-30 to 2021-02-01, a step of 1 week",
    ),
    "countries by age and indicator": (
        table(
            "survtype,countryname,yearweek,indicator,age,value",
            lambda place, week, kind, age, n: f"primary care,{place},2024-W{week:02},{kind},{age},{n}",
            ["Aland", "Borea"],
            range(1, 9),
            ["ARI", "ILI"],
            ["0-4", "65+"],
        ),
        "Aland/0-4 Aland/65+ Borea/0-4 Borea/65+; ARI|ILI; 2024-01-01 to 2024-02-19, a step of 1 week",
    ),
    "a hub's versions of two targets": (
        table(
            "as_of,target,target_end_date,location,location_name,observation,weekly_rate",
            lambda version, target, day, place, n: f"{version},{target},{day:%F},{place},{n},{n / 9}",
            ["2021-06-02", "2021-06-09"],
            ["wk inc flu hosp", "wk inc flu death"],
            pd.date_range("2021-01-09", periods=8, freq="7D"),
            ["01,Aland", "02,Borea", "US,US"],
        ),
        "01 02 US; wk inc flu death|wk inc flu hosp; 2021-01-09 to 2021-02-27, a step of 1 week",
    ),
    "counties across the days": (
        table(
            "UID,iso2,FIPS,Admin2,Province_State,Country_Region,Lat,Long_,Combined_Key,"
            + ",".join(f"3/{day}/21" for day in DAYS.day),
            lambda state, town, n: (
                f'840{n},US,{"" if n == 11 else n},{town},{state},US,1.{n},-8.{n},"{town}, {state}",{numbers(n, 12)}'
            ),
            ["Aland", "Borea"],
            ["Hill", "Lake"],
        ),
        "Aland/Hill Aland/Lake Borea/Hill Borea/Lake; value; 2021-03-10 to 2021-03-21, a step of 1 day",
    ),
    "packed keys, flags and months": (
        table(
            "freq,sex,geo\\TIME_PERIOD\t" + " \t".join(f"2021M{month:02}" for month in range(9, 0, -1)),
            lambda sex, place, n: f"M,{sex},{place}\t: c\t{n}.5 bp\t" + numbers(n, 7, " \t"),
            "FT",
            ["NO", "SE"],
        ),
        "NO/F NO/T SE/F SE/T; value; 2021-01-01 to 2021-09-01, a step of 1 month",
    ),
    "a statistical office's long table": (
        table(
            "DATAFLOW,LAST UPDATE,freq,unit,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG",
            lambda place, year, quarter, n: (
                f"X:Y(1.0),15/01/24 23:00:00,Q,PC,{place},{year}-Q{quarter},{n},{'p' * (n < 20)}"
            ),
            ["NO", "SE"],
            [2020, 2021],
            "1234",
        ),
        "NO SE; OBS_VALUE; 2020-01-01 to 2021-10-01, a step of 3 months",
    ),
    "years across, under a source and a date": (
        table(
            '"Country Name","Country Code","Indicator Name",'
            + ",".join(f'"{year}"' for year in range(2010, 2020))
            + ",",
            lambda place, n: (
                f'"{place}","{place[:3]}","People, total",' + ("," * 9 if n == 11 else numbers(n, 10)) + ","
            ),
            ["Aland", "Borea", "Cedra"],
            above='\ufeff"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n',
        ),
        "Aland Borea Cedra; value; 2010 to 2019, a step of 1",
    ),
    "tagged years across, above notes": (
        table(
            "Country Name,Country Code," + ",".join(f"{year} [YR{year}]" for year in range(2010, 2016)),
            lambda place, n: f"{place},{place[:3]},..,{numbers(n, 5)}",
            ["Aland", "Borea"],
            below=",,,,,,,\n,,,,,,,\nData from database: Indicators,,,,,,,\nLast Updated: 06/28/2024,,,,,,,\n",
        ),
        "Aland Borea; value; 2010 to 2015, a step of 1",
    ),
    "one station with its coordinates": (
        table(
            "STATION,NAME,LATITUDE,LONGITUDE,ELEVATION,DATE,PRCP,PRCP_ATTRIBUTES,TMAX",
            lambda day, n: f'US01,"HILL, AL US",40.7,-73.9,42.7,{day:%F},0.{n},",,W,2400",{n}',
            DAYS,
        ),
        "US01; PRCP|TMAX; 2021-03-10 to 2021-03-21, a step of 1 day",
    ),
    "hours in a column of their own, under a commented header": (
        table(
            "# STN,YYYYMMDD,   HH,    T,    U",
            lambda day, hour, n: f"  260,{day:%Y%m%d},{hour:5},{n:5},{n + 9:5}",
            DAYS[:2],
            range(1, 25),
            above="# SOURCE: A WEATHER SERVICE\n# T : Temperature (in 0.1 degrees), at 1.50 m\n#\n",
        ),
        "T U; value; 2021-03-10 01:00:00 to 2021-03-12, a step of 1 hour",
    ),
    "compact hours and an end mark": (
        table(
            "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor",
            lambda hour, n: f"    44;20210310{hour:02};    3;  {n}.5; {-999 if hour == 4 else n};eor",
            range(12),
        ),
        "QN_9 TT_TU RF_TU; value; 2021-03-10 to 2021-03-10 11:00:00, a step of 1 hour",
    ),
    "numbered rows, date parts and a wind direction": (
        table(
            "No,year,month,day,hour,PM2.5,TEMP,wd,station",
            lambda day, hour, n: f"{24 * day + hour - 23},2013,3,{day},{hour},{n},-{n}.5,{'NESW'[n % 4]},Hill",
            (1, 2),
            range(24),
        ),
        "Hill; PM2.5|TEMP; 2013-03-01 to 2013-03-02 23:00:00, a step of 1 hour",
    ),
    "a buoy, with a row of units": (
        table(
            "#YY  MM DD hh mm WSPD  PRES\n#yr  mo dy hr mn m/s   hPa",
            lambda hour, minute, n: f"2023 01 01 {hour:02} {minute}  {n}.5 10{n}.0",
            range(6),
            ["00", "30"],
        ),
        "WSPD PRES; value; 2023-01-01 to 2023-01-01 05:30:00, a step of 30 minutes",
    ),
    "a small table above the large one": (
        table(
            "time,temperature_2m (°C),rain (mm)",
            lambda day, n: f"{day:%F}T00:00,{n}.5,0.{n}",
            DAYS,
            above="latitude,longitude,elevation,utc_offset_seconds,timezone\n52.5,13.4,38.0,0,GMT\n\n",
        ),
        "temperature_2m (°C) rain (mm); value; 2021-03-10 to 2021-03-21, a step of 1 day",
    ),
    "a date and a time of day": (
        table(
            "Date;Time;CO;T", lambda day, hour, n: f"{day:%d/%m/%Y};{hour:02}:00:00;{n},5;1{n},2", DAYS[2:5], range(24)
        ),
        "CO T; value; 2021-03-12 to 2021-03-14 23:00:00, a step of 1 hour",
    ),
    "days of the year": (
        table(
            "YEAR,DOY,T2M,RH2M",
            lambda day, n: f"{day.year},{day.day_of_year},{n},{n}.5",
            pd.date_range("2020-12-27", periods=9),
        ),
        "T2M RH2M; value; 2020-12-27 to 2021-01-04, a step of 1 day",
    ),
    "month names": (
        table(
            "Year,Month,rain,sun",
            lambda day, n: f"{day:%Y,%B},{n},{n}.5",
            pd.date_range("2020-08", periods=9, freq="MS"),
        ),
        "rain sun; value; 2020-08-01 to 2021-04-01, a step of 1 month",
    ),
    "months across": (
        table(
            "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,Annual",
            lambda year, n: f"{year},{numbers(n, 13)}",
            range(2018, 2021),
        ),
        "value; value; 2018-01-01 to 2020-12-01, a step of 1 month",
    ),
    "a plate under settings and above results": (
        table(
            ",Time,T° 600,A1,A2,A3,A4",
            lambda hour, n: f",{hour}:00:00,37.{n % 3},0.{n},0.{n}1,0.{n}2,0.{n}3",
            range(20, 30),
            above="Software Version,3.1.0\nDate,3/4/2024\nTime,10:11:12 AM\n" + SETTINGS + "\n600\n\n",
            below="\nResults\n,1,2\nA,0.5,0.6\n",
        ),
        "T° 600 A1 A2 A3 A4; value; 20 to 29, a step of 1 hour",
    ),
    "a plate with cycles down": (
        table(
            "Cycle Nr.,Time [s],A1,A2",
            lambda cycle, n: f"{cycle + 1},{600 * cycle},0.{n},0.{n}5",
            range(9),
            above=SETTINGS,
        ),
        "A1 A2; value; 0 to 4800, a step of 600",
    ),
    "a plate with cycles across": (
        table(
            "Cycle Nr.,1,2,3,4,5,6\nTime [s],0,600,1200,1800,2400,3000",
            lambda well, n: f"{well},{numbers(n, 6)}",
            ["A1", "A2"],
            above="Application: reader,,,,,,\nWavelength,,,,600,nm,\nFlashes,,,,25,,\n,,,,,,\n",
            below=",,,,,,\nEnd Time:,04.03.2024 10:11:12,,,,,\n",
        ),
        "A1 A2; value; 0 to 3000, a step of 600",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_read_with_no_flags(shape, read):
    text, expected = SHAPES[shape]
    panel = read(text)
    nodes, variables, times = expected.split("; ")
    assert (" ".join(panel.nodes), "|".join(panel.variables), len(panel.runs)) == (nodes, variables, 1)
    assert f", {times}, " in panel.describe()


def test_flags_and_colons_leave_the_numbers(read):
    values = read(SHAPES["packed keys, flags and months"][0]).values[0, :, 0, 0]
    np.testing.assert_array_equal(values[-2:], [11.5, np.nan])


def test_a_second_table_is_not_dropped_or_mixed_in(read):
    first = table("Time,A1,A2,A3", lambda hour, n: f"{hour}:00:00,{numbers(n, 3)}", range(9))
    with pytest.raises(nc.NodecastError, match=r"Line 12 starts another table.*--lines :10"):
        read(f"{first}\nGFP\n\n{first}")
    for lines in (":10", "14:"):
        np.testing.assert_array_equal(read(f"{first}\nGFP\n\n{first}", lines=lines).values, read(first).values)
