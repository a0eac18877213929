@echo off
rem Runs Tenon from an unpacked release. TENON_JAVA_OPTS adds flags for the JVM.
setlocal
set "LIB=%~dp0..\lib"
set "JAVA="
call :try "%~dp0..\runtime"
if defined JAVA_HOME call :try "%JAVA_HOME%"
for %%j in (java.exe) do if not "%%~$PATH:j" == "" call :try "%%~dp$PATH:j.."
for /d %%v in ("%ProgramFiles%\*") do for /d %%h in ("%%~v\jdk*") do call :try "%%~h"
if not defined JAVA (
  echo tenon: Java 25 or later is needed: install it from https://adoptium.net, and set JAVA_HOME to it 1>&2
  exit /b 1
)
rem The Vector API's module prints a warning and slows start-up, so it is only added where it is used.
set "VECTOR="
if /i not "%PROCESSOR_ARCHITECTURE%" == "AMD64" set VECTOR="@%LIB%\vector.args"
:scan
if "%~1" == "portable" set VECTOR="@%LIB%\vector.args"
shift
if not "%~1" == "" goto scan
findstr /c:"jdk.incubator.vector" "%RELEASE%" >nul || set "VECTOR="
"%JAVA%" "@%LIB%\jvm.args" %VECTOR% %TENON_JAVA_OPTS% -cp "%LIB%\tenon.jar" dev.tenon.cli.Main %*
exit /b %ERRORLEVEL%

:try
if defined JAVA exit /b
if not exist "%~1\release" exit /b
set "RELEASE=%~1\release"
findstr /r /c:"^JAVA_VERSION=.2[5-9]" /c:"^JAVA_VERSION=.[3-9][0-9]" "%~1\release" >nul && set "JAVA=%~1\bin\java.exe"
exit /b
